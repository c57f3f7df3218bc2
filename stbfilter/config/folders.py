"""The files of a folder, and the filter names that they are given."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from stbfilter.config.names import MAX_NAME_LENGTH, tidy_name
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.media.kinds import Kind
from stbfilter.net.playlist import UniqueNames

MAX_EXAMPLES, MAX_SOURCES = 100_000, 5_000_000
"""The most files and subfolders that a folder of each may hold."""

Contents = Kind | Literal["source"]
NOUNS: dict[Contents, str] = {
    "image": "pictures",
    "clip": "videos",
    "sound": "sounds",
    "source": "videos or sounds",
}

_PICTURES = ".avif .bmp .dpx .heic .jpeg .jpg .png .psd .tif .tiff .webp"
_VIDEOS = ".avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ts .webm .wmv"
_SOUNDS = ".aac .ac3 .aif .aiff .flac .m4a .mp2 .mp3 .oga .opus .wav .wma"
_PAPERS = ".csv .db .docx .html .ini .json .md .nfo .pdf .srt .tsv .txt .xlsx .xml .yaml .yml .zip"
# Unknown endings are kept: a file that then fails to load is reported, one passed over is not.
_OTHER_FILES: dict[Contents, str] = {
    "image": f"{_VIDEOS} {_SOUNDS} {_PAPERS}",
    "clip": f"{_PICTURES} {_SOUNDS} {_PAPERS}",
    "sound": f"{_PICTURES} .gif {_PAPERS}",
    "source": f"{_PICTURES} {_PAPERS}",
}
_HIDDEN = (".", "@eaDir", "lost+found")  # Synology's @eaDir holds thumbnails


class FolderListing(NamedTuple):
    """What a folder holds. Paths are relative to it."""

    folder: Path
    files: list[Path]
    unreadable: dict[Path, str]
    """Subfolders, each with the cause."""
    skipped_sounds: list[Path]
    """Sound files that were passed over as being of another kind."""

    @property
    def errors(self) -> list[StbfilterError]:
        return [
            StbfilterError(f"cannot read the folder {self.folder / path}: {cause}")
            for path, cause in self.unreadable.items()
        ]


def list_folder(folder: Path, contents: Contents, limit: int) -> FolderListing:
    """The files in and below a folder, following links. Anything else is its own only file.

    A folder that several links lead to is read once, under its own name if it has one in here.
    """
    if not os.path.isdir(folder):  # noqa: PTH112 - Path's would raise if it may not look
        return FolderListing(folder, [Path()], {}, [])
    others, sounds = set(_OTHER_FILES[contents].split()), _SOUNDS.split()
    files, skipped, unreadable, seen, count = [], [], {}, set(), 0
    plain, linked = [Path()], list[Path]()
    while plain or linked:
        inner = (plain or linked).pop()
        try:
            status = (folder / inner).stat()
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(folder / inner) as entries:
                shown = [entry for entry in entries if not entry.name.startswith(_HIDDEN)]
        except OSError as error:
            unreadable[inner] = str(error.strerror)
            continue
        if (count := count + len(shown)) > limit:
            raise UsageError(
                f"{folder} holds more than the limit of {limit:,} files; "
                f"name a folder with fewer {NOUNS[contents]}"
            )
        for entry in sorted(shown, key=lambda entry: entry.name, reverse=True):
            path = inner / entry.name
            if entry.is_dir(follow_symlinks=False):
                plain.append(path)
            elif entry.is_symlink() and _leads_to_folder(folder / path):
                linked.append(path)
            elif path.suffix.lower() not in others:
                files.append(path)
            elif path.suffix.lower() in sounds:
                skipped.append(path)
    return FolderListing(folder, sorted(files, key=lambda path: path.parts), unreadable, skipped)


def filter_names(
    folder: Path, files: Iterable[Path], earlier: Mapping[str, str] = {}
) -> dict[Path, str]:
    """A file is named by its stem, or by its path in the folder if another has that stem.

    One that had a name `earlier`, by its path, keeps it.
    """
    files, unique = list(files), UniqueNames()
    kept = {file: unique.take(earlier[str(file)]) for file in files if str(file) in earlier}
    stems = {file: _tidy((folder / file).stem) for file in files if file not in kept}
    uses = Counter([*stems.values(), *kept.values()])
    new = {f: unique.take(s if uses[s] == 1 else _tidy(str(f))) for f, s in stems.items()}
    return {file: kept.get(file) or new[file] for file in files}


def _leads_to_folder(link: Path) -> bool:
    """Where a link leads nowhere, only its name can tell."""
    return os.path.isdir(link) or not (link.suffix or os.path.exists(link))  # noqa: PTH110, PTH112


def _tidy(text: str) -> str:
    return tidy_name(text)[:MAX_NAME_LENGTH] or "example"
