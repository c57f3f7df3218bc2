"""The parent of the daemon's workers. It forks one for each socket that the daemon sends it."""

import contextlib
import gc
import os
import pickle
import resource
import signal
import socket
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from stbfilter.daemon import jobs
from stbfilter.daemon.workers import LENGTH
from stbfilter.errors import StbfilterError

NICENESS = 10
MAX_MEMORY_BYTES = 4 << 30


def main() -> None:
    # systemd sends SIGTERM to every process, but the daemon still needs its workers' last frames.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    with contextlib.suppress(PermissionError):  # a service's system call filter may forbid these
        os.nice(NICENESS)
    with contextlib.suppress(PermissionError, ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    jobs.warm_up()
    gc.freeze()  # so that a worker's collections do not copy the shared pages
    control = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as link:
            if os.fork() == 0:
                control.close()
                _work(link)
    os.killpg(0, signal.SIGKILL)  # The daemon has gone; this group is ours alone.


def _work(link: socket.socket) -> NoReturn:
    try:
        link.sendall(b"!")
        requests = link.makefile("rb")
        while header := requests.read(LENGTH.size):
            limit_s, job, arguments = pickle.loads(requests.read(*LENGTH.unpack(header)))
            signal.alarm(limit_s)  # ends the process, even inside a decoder
            reply = pickle.dumps(_attempt(job, arguments))
            signal.alarm(0)
            link.sendall(LENGTH.pack(len(reply)) + reply)
    except (ConnectionError, EOFError, pickle.UnpicklingError):
        pass  # The daemon let go of this worker in mid-message.
    except Exception:  # noqa: BLE001 - the process ends, which the daemon takes for a crash
        traceback.print_exc()
    finally:
        os._exit(0)


def _attempt(job: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str | None, Any]:
    try:
        return None, job(*arguments)
    except (StbfilterError, OSError) as error:
        return str(error), None
    except MemoryError:
        return f"decoding needs more than {MAX_MEMORY_BYTES >> 30} GiB of memory", None


if __name__ == "__main__":
    main()
