"""A folder of examples stands for one filter per file.

The receiver remembers each folder's files and their names. So a name lasts as long as its file,
and a folder that has lost its disk does not pass for one that was emptied.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stbfilter.atomic import whole_file
from stbfilter.config.document import Document
from stbfilter.config.filters import MAX_FILTERS, FilterConfig, FolderMember
from stbfilter.config.folders import MAX_EXAMPLES, FolderListing, filter_names, list_folder
from stbfilter.config.loader import MAX_FAULTS, ConfigError
from stbfilter.config.names import MAX_NAME_LENGTH, tidy_name
from stbfilter.config.receiver import Config

MEMORY_FILE = "example-names.json"

Remark = tuple[int, str]
"""On the filter with this index in the configuration."""
Memory = dict[str, dict[str, str]]
"""For each kind and folder, the name of each file."""


def spell_out_filters(
    document: Document, config: Config, warnings: list[str]
) -> tuple[FilterConfig, ...]:
    """The configured filters, named, and with one for each file of a folder."""
    filters, notes, faults = spelled_out(config)
    warnings += (f"{document.where(('filters', index))}: {note}" for index, note in notes)
    if faults:
        raise ConfigError(*(f"{document.where(('filters', at))}: {why}" for at, why in faults))
    return filters


def spelled_out(config: Config) -> tuple[tuple[FilterConfig, ...], list[Remark], list[Remark]]:
    """The filters that can be used, then warnings, then faults."""
    filters: dict[str, FilterConfig] = {}
    memory, warnings, faults = _recall(config.state_dir), list[Remark](), list[Remark]()
    skipped: dict[int, list[Path]] = {}
    for index, listed in enumerate(config.filters):
        notes: list[str] = []
        listing = list_folder(listed.example, listed.kind, MAX_EXAMPLES)
        if listed.kind == "clip" and listing.skipped_sounds:
            skipped[index] = [listed.example / file for file in listing.skipped_sounds]
        for one in _spell_out(listed, listing, memory, notes):
            if filters.setdefault(one.name, one) is not one and len(faults) < MAX_FAULTS:
                clash = f"two filters are called '{one.name}'; give this one another 'name'"
                faults.append((index, clash))
        warnings += ((index, note) for note in notes)
        if len(filters) > MAX_FILTERS:
            return (), warnings, [(index, f"more than the limit of {MAX_FILTERS:,} filters")]
    if skipped:
        warnings += _unwatched_sounds(skipped, filters.values())
    return tuple(filters.values()), warnings, faults


def remember(state_dir: Path, filters: Iterable[FilterConfig]) -> None:
    """Store the names of the filters that come from folders."""
    memory: Memory = {}
    for one in filters:
        if member := one.member:
            file = str(one.example.relative_to(member.folder))
            memory.setdefault(f"{one.kind} {member.folder}", {})[file] = member.name
    if memory != _recall(state_dir):
        # A full disk has an alarm of its own, and the next change tries again.
        with suppress(OSError), whole_file(state_dir / MEMORY_FILE) as stored:
            stored.write(json.dumps(memory).encode())


def lost_folders_alarm(filters: Iterable[FilterConfig]) -> str | None:
    """Names the folders whose lost files have not come back."""
    lost = defaultdict(list)
    for one in filters:
        if one.member and one.member.lost_with:
            lost[str(one.member.lost_with)].append(one.example)
    folders = sorted(folder for folder, files in lost.items() if not any(map(_is_there, files)))
    if not folders:
        return None
    return (
        f"the examples in {', '.join(folders)} are gone or unreadable, and their filters are kept; "
        "mount or refill the folder, or take it out of the configuration"
    )


def _unwatched_sounds(
    skipped: dict[int, list[Path]], filters: Iterable[FilterConfig]
) -> Iterator[Remark]:
    """Radio spots among the clips. A sound with the name of the video beside it is its track."""
    used = {(one.example.parent, one.example.stem) for one in filters}
    for index, sounds in skipped.items():
        if unused := [file for file in sounds if (file.parent, file.stem) not in used]:
            first = f"{min(unused)}{f' and {len(unused) - 1:,} more' if unused[1:] else ''}"
            yield index, f"`clip` passes over {first}; put sounds in a folder for `sound`"


def _spell_out(
    listed: FilterConfig, listing: FolderListing, memory: Memory, notes: list[str]
) -> Iterator[FilterConfig]:
    folder = listed.example
    earlier = memory.get(f"{listed.kind} {folder}", {})
    is_folder = listing.files != [Path()]
    if not is_folder and (not earlier or _is_there(folder)):
        [name] = filter_names(folder, listing.files).values()
        yield listed.model_copy(update={"name": listed.name or name})
        return
    files = listing.files if is_folder else []
    notes += map(str, listing.errors)
    if not (files or listing.errors):
        notes.append(f"{folder} holds no {listed.kind}s")
    gaps = [*listing.unreadable] if files else [Path()]
    lost = {Path(f): folder / gap for gap in gaps for f in earlier if Path(f).is_relative_to(gap)}
    for file, name in filter_names(folder, [*files, *lost], earlier).items():
        full_name = f"{listed.name}/{name}"[:MAX_NAME_LENGTH] if listed.name else name
        subfolders = filter(None, (tidy_name(part)[:MAX_NAME_LENGTH] for part in file.parts[:-1]))
        tags = tuple(dict.fromkeys([*listed.tags, *subfolders]))
        changes = {"name": full_name, listed.kind: folder / file, "tags": tags}
        one = listed.model_copy(update=changes)
        one._member = FolderMember(folder, name, lost.get(file))
        yield one


def _recall(state_dir: Path) -> Memory:
    try:
        return dict(json.loads((state_dir / MEMORY_FILE).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}


def _is_there(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
