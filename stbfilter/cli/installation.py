"""The steps that install the services. Each is safe to take again."""

import os
import re
import shlex
import shutil
import stat
import subprocess
import sysconfig
from collections.abc import Callable, Collection, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from stbfilter.atomic import whole_file
from stbfilter.errors import StbfilterError, UsageError

SERVICES = {
    "receiver": ("stbfilter", "stbfilter.yaml"),
    "headend": ("stbfilter-headend", "headend.yaml"),
}
"""The program, which is also the unit's name, and its configuration file."""
_GROUP = "stbfilter"
_USUAL_PROGRAMS = "/opt/stbfilter/bin"  # as the shipped units have it
_SYSCTL = "etc/sysctl.d/60-stbfilter.conf"
_PUBLIC_FILE, _GROUP_FILE, _PUBLIC_FOLDER = 0o644, 0o640, 0o755


class InstallStep(NamedTuple):
    """One change to the system, and how a dry run shows it."""

    title: str
    take: Callable[[], object]


def require_reachable() -> None:
    """Refuse programs that the sandboxed user could not start."""
    folder = _programs().resolve()
    is_private = any(folder.is_relative_to(tmp) for tmp in ("/tmp", "/var/tmp"))
    if is_private or not all(p.stat().st_mode & stat.S_IXOTH for p in (folder, *folder.parents)):
        raise UsageError(
            f"a service cannot run programs in {folder}; install stbfilter in /opt/stbfilter"
        )


class Installation:
    """Plans the changes under one root folder. Only a live system's services are started."""

    def __init__(self, root: Path, is_live: bool) -> None:
        self.notes: list[str] = []
        """What is left for the user to do, once the steps have been taken."""
        self._root, self._is_live = root, is_live
        self._rooted = [] if is_live else [f"--root={root}"]

    def steps(self, names: Collection[str]) -> list[InstallStep]:
        present = [name for name, (_, file) in SERVICES.items() if self._config(file).exists()]
        steps = [*self._system()]
        for name in dict.fromkeys(names or present or ["receiver"]):
            steps += self._service(name)
        return steps

    def _system(self) -> Iterator[InstallStep]:
        programs = _programs()
        if not re.fullmatch(r"[\w/.+@-]+", str(programs)):
            raise UsageError(f"a unit cannot name {programs}; install stbfilter in /opt/stbfilter")
        for program, _ in SERVICES.values():
            yield from self._link(self._root / "usr/local/bin" / program, programs / program)
            unit = _shipped(f"systemd/{program}.service").replace(_USUAL_PROGRAMS, str(programs))
            yield from self._replace(self._root / f"etc/systemd/system/{program}.service", unit)
        users = self._root / "etc/sysusers.d/stbfilter.conf"
        yield from self._replace(users, _shipped("systemd/stbfilter.sysusers"))
        yield _command("systemd-sysusers", *self._rooted, users.name)
        if not (sysctl := self._root / _SYSCTL).exists():
            text = _shipped("systemd/stbfilter.sysctl")
            yield InstallStep(f"write {sysctl}", partial(_write, sysctl, text))
        if self._is_live:
            load = _command("sysctl", "--quiet", "--load", str(sysctl))
            yield InstallStep(load.title, partial(self._load_limits, load))
            yield _command("systemctl", "daemon-reload")

    def _service(self, name: str) -> Iterator[InstallStep]:
        unit, file = SERVICES[name]
        path, sample = self._config(file), _shipped(f"config/{file}")
        is_new = not os.path.lexists(path)
        if is_new:
            yield InstallStep(f"write {path}", partial(self._write_config, path, sample))
        # The head-end sends what its file says, so the sample must not go on the air.
        if name == "headend" and (is_new or _holds(path, sample)):
            self.notes.append(f"put your channels in {path}, then run 'stbfilter install' again")
            return
        yield _command("systemctl", *self._rooted, "enable", unit)
        if not self._is_live:
            self.notes.append(f"{unit} starts when that system boots with systemd")
            return
        yield _command("systemctl", "restart", unit)
        hint = ", with the panel's address and first password" if name == "receiver" else ""
        self.notes.append(f"'journalctl -u {unit}' shows the log{hint}")

    def _config(self, file: str) -> Path:
        return self._root / "etc/stbfilter" / file

    def _link(self, link: Path, program: Path) -> Iterator[InstallStep]:
        """A real file of that name is left alone: pip may have put the program there."""
        is_stale = link.is_symlink() and link.resolve() != program.resolve()
        if is_stale or not os.path.lexists(link):
            yield InstallStep(f"link {link} to {program}", partial(_symlink, link, program))

    def _replace(self, path: Path, text: str) -> Iterator[InstallStep]:
        if _holds(path, text):
            return
        if path.is_file():
            old = path.with_name(f"{path.name}.old")
            yield InstallStep(f"copy {path} to {old}", partial(shutil.copy2, path, old))
        yield InstallStep(f"write {path}", partial(_write, path, text))

    def _write_config(self, path: Path, text: str) -> None:
        """Only root and the service may read it, as it will hold passwords."""
        groups = (self._root / "etc/group").read_text(errors="replace")
        found = re.search(rf"^{_GROUP}:[^:]*:(\d+):", groups, re.MULTILINE)
        if not found:
            raise StbfilterError(f"/etc/group has no group {_GROUP}; add it with groupadd --system")
        _write(path, text, _GROUP_FILE, int(found[1]))

    def _load_limits(self, load: InstallStep) -> None:
        try:
            load.take()
        except StbfilterError as error:
            self.notes.append(f"{error}; in a container, load /{_SYSCTL} on the host")


def _programs() -> Path:
    return Path(sysconfig.get_path("scripts"))


def _shipped(name: str) -> str:
    """A file of the checkout, or of the wheel's shared data."""
    places = [Path(__file__).parents[2] / name]
    places += [Path(one.locate()) for one in metadata.files("stbfilter") or () if one.match(name)]
    for place in places:
        if place.is_file():
            return place.read_text(encoding="utf-8")
    raise StbfilterError(f"{name} was not installed with stbfilter; run 'pip install' again")


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _make_folder(folder: Path) -> None:
    """Whatever the umask is."""
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(_PUBLIC_FOLDER)


def _write(path: Path, text: str, mode: int = _PUBLIC_FILE, group: int = -1) -> None:
    _make_folder(path.parent)
    with whole_file(path, mode) as file:
        os.fchown(file.fileno(), -1, group)
        os.fchmod(file.fileno(), mode)
        file.write(text.encode())


def _symlink(link: Path, target: Path) -> None:
    _make_folder(link.parent)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def _command(*words: str) -> InstallStep:
    return InstallStep(f"run {shlex.join(words)}", partial(_run, words))


def _run(words: tuple[str, ...]) -> None:
    if not shutil.which(words[0]):
        raise StbfilterError(f"{words[0]} is missing; the services need a system with systemd")
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise StbfilterError(f"'{shlex.join(words)}' failed: {' '.join(done.stderr.split())}")
