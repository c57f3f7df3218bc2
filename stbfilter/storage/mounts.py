"""Telling a folder on its own disk from the bare place where that disk should be mounted."""

import re
from contextlib import suppress
from pathlib import Path

FSTAB = Path("/etc/fstab")
_MOUNT_HOMES = (Path("/mnt"), Path("/media"), Path("/run/media"))


def mount_point(folder: Path) -> Path:
    real = folder.resolve()
    return next((path for path in (real, *real.parents) if path.is_mount()), Path(real.root))


def missing_mount(folder: Path, last_seen: Path | None) -> Path | None:
    """Where a disk seems to be missing on the way to the folder, if anywhere."""
    real, present = folder.resolve(), mount_point(folder)
    if last_seen:
        return last_seen if present in last_seen.parents else None
    expected = _listed_mount_points()
    nearest = next(path for path in (real, *real.parents) if path.exists())
    for path in (real, *real.parents):
        if path == present:
            break
        # An empty folder above the one that is wanted is what an absent disk leaves.
        is_bare = path == nearest != real and path.is_dir() and not any(path.iterdir())
        if is_bare or path in expected or path.parent in _MOUNT_HOMES:
            return path
    return None


def _listed_mount_points() -> set[Path]:
    """Those of disks. A bind mount may stay on one device, and cannot be told from a folder."""
    with suppress(OSError):
        entries = (line.split() for line in FSTAB.read_text(errors="replace").splitlines())
        return {
            Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), fields[1]))
            for fields in entries
            if len(fields) > 3 and not fields[0].startswith("#") and "bind" not in fields[3]
        }
    return set()
