"""A folder of examples stands for one filter per file."""

from collections import Counter
from itertools import islice
from pathlib import Path

from stbfilter.config.names import MAX_NAME_LENGTH, tidy_name
from stbfilter.errors import UsageError
from stbfilter.media.kinds import Kind
from stbfilter.net.playlist import UniqueNames

MAX_FOLDER_ENTRIES = 100_000

_PICTURES = ".avif .bmp .heic .jpeg .jpg .png .tif .tiff .webp"
_VIDEOS = ".avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ts .webm .wmv"
_PAPERS = ".csv .db .docx .html .ini .json .md .nfo .pdf .srt .tsv .txt .xlsx .xml .yaml .yml .zip"
# Unknown endings are kept: a file that then fails to load is reported, one passed over is not.
_OTHER_FILES = {"image": f"{_VIDEOS} {_PAPERS}".split(), "clip": f"{_PICTURES} {_PAPERS}".split()}
_OTHER_FILES["sound"] = _OTHER_FILES["clip"]


def example_files(path: Path, kind: Kind) -> dict[str, Path]:
    """The example at `path`, or those in that folder and below it, by filter name.

    The name is the file's stem. Files that share a stem are named by their path in the folder.
    """
    if not path.is_dir():
        return {_filter_name(path.stem): path}
    found = list(islice(path.rglob("*"), MAX_FOLDER_ENTRIES + 1))
    if len(found) > MAX_FOLDER_ENTRIES:
        raise UsageError(
            f"{path} holds more than the limit of {MAX_FOLDER_ENTRIES:,} files; "
            "name a folder with only the examples"
        )
    files = sorted(
        file.relative_to(path)
        for file in found
        if file.suffix.lower() not in _OTHER_FILES[kind] and not file.is_dir()
    )
    # Synology's @eaDir holds thumbnails.
    files = [f for f in files if not any(part.startswith((".", "@eaDir")) for part in f.parts)]
    stems = Counter(_filter_name(file.stem) for file in files)
    examples, names = {}, UniqueNames()
    for file in files:
        name = _filter_name(file.stem)
        name = name if stems[name] == 1 else _filter_name(str(file))
        examples[names.take(name)] = path / file
    return examples


def _filter_name(text: str) -> str:
    return tidy_name(text)[:MAX_NAME_LENGTH] or "example"
