"""The one way to run a process: started by `multiprocessing`, and never outliving its owner."""

import atexit
import fcntl
import gc
import importlib
import multiprocessing
import os
import signal
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from multiprocessing import reduction
from multiprocessing.connection import Connection, Pipe
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal

Target = Callable[..., object]
"""What a process runs. It is called with its end of the link, and then the other arguments."""

_REAP_PERIOD_S = 1
_US_PER_S = 1_000_000


class Child:
    """The owner's hold on a process: a link to talk over, and a lifeline.

    The kernel kills the process when the lifeline closes, whether by `kill` or by the owner's
    death, and even if the process is stopped or stuck inside a decoder.
    """

    def __init__(self) -> None:
        self.link, far_link = Pipe()
        far_lifeline, self._lifeline = Pipe(duplex=False)
        self.far_ends = far_link, far_lifeline
        """For whoever starts the process, who then closes them."""
        self._process: BaseProcess | None = None
        self._killing = threading.Lock()

    @property
    def is_killed(self) -> bool:
        return self._lifeline.closed

    def start(self, method: Literal["fork", "spawn"], target: Target, *arguments: Any) -> None:
        """A fork is ready at once, with the loaded kernels. A new interpreter shares nothing."""
        link, lifeline = self.far_ends
        with link, lifeline:
            process = _process(method, link, lifeline, target, arguments)
            process.start()
        self._process = process

    def limit_waits(self, limit_s: float) -> None:
        """Make `link.send` and `link.recv` raise OSError when the process is silent that long."""
        # A large message may wait twice: for the part that fits, and for the rest.
        limits_s = {socket.SO_SNDTIMEO: limit_s / 2, socket.SO_RCVTIMEO: limit_s}
        with socket.socket(fileno=os.dup(self.link.fileno())) as ours:
            for option, seconds in limits_s.items():
                timeval = struct.pack("ll", *divmod(round(seconds * _US_PER_S), _US_PER_S))
                ours.setsockopt(socket.SOL_SOCKET, option, timeval)

    def kill(self) -> None:
        """Safe from any thread. One that waits on the link then gets EOFError or OSError."""
        with self._killing:
            self._lifeline.close()

    def close(self) -> None:
        """For the thread that uses the link."""
        self.kill()
        for end in (self.link, *self.far_ends):
            end.close()
        if self._process:
            self._process.kill()  # some other fork may hold the lifeline open
            self._process.join()


class Nursery:
    """A process that has imported one module, and forks others on request.

    Each starts in milliseconds and shares the memory of what was imported. Unlike the standard
    library's fork server it needs no file, so it works on a full disk, and it can be ended.
    """

    def __init__(self, preload: str) -> None:
        self._preload = preload
        self._parent: Child | None = None
        self._forking = threading.RLock()

    def start(self, child: Child, target: Target, *arguments: Any) -> None:
        """Blocks while the nursery itself starts, which takes seconds. Raises OSError."""
        link, lifeline = child.far_ends
        with self._forking, link, lifeline:
            if child.is_killed:
                return
            parent = self._running_parent()
            try:
                parent.link.send((target, arguments))
                for end in child.far_ends:
                    reduction.send_handle(parent.link, end.fileno(), None)
                parent.link.recv()
            except EOFError:
                raise ChildProcessError("the process that starts the others has ended") from None

    def close(self) -> None:
        """End it until it is next needed. Its forks live on for as long as their owners wish."""
        if parent := self._parent:
            parent.kill()
            threading.Thread(target=self._reap, name="nursery").start()

    def _reap(self) -> None:
        with self._forking:
            # It says nothing unasked, so a link that can be read has been closed.
            if self._parent and (self._parent.is_killed or self._parent.link.poll()):
                atexit.unregister(self._parent.kill)
                self._parent.close()
                self._parent = None

    def _running_parent(self) -> Child:
        self._reap()
        if self._parent is None:
            self._parent = Child()
            atexit.register(self._parent.kill)  # or `multiprocessing` would wait for it for ever
            os.environ["PYTHONSAFEPATH"] = "1"  # keeps the working directory off its import path
            try:
                self._parent.start("spawn", _fork_on_request, self._preload)
            finally:
                del os.environ["PYTHONSAFEPATH"]
        return self._parent


def _fork_on_request(requests: Connection, preload: str) -> None:
    importlib.import_module(preload)
    gc.freeze()  # so that a fork's collections do not copy the shared pages
    while True:
        while not requests.poll(_REAP_PERIOD_S):
            multiprocessing.active_children()
        target, arguments = requests.recv()
        with (
            Connection(reduction.recv_handle(requests)) as link,
            Connection(reduction.recv_handle(requests)) as lifeline,
        ):
            _process("fork", link, lifeline, target, arguments).start()
        requests.send(None)


def _process(method: Literal["fork", "spawn"], *arguments: Any) -> BaseProcess:
    context: Any = multiprocessing.get_context(method)
    return context.Process(target=_live, args=(method == "fork", *arguments))


def _live(
    is_fork: bool, link: Connection, lifeline: Connection, target: Target, arguments: tuple
) -> None:
    """A child's whole life."""
    # A terminal sends these to every process, but the owner may still need a child's last results.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    if is_fork:
        _close_all_but(link.fileno(), lifeline.fileno())
    with Path(os.devnull).open("wb") as nowhere:  # the owner's output may be a stream, or JSON
        os.dup2(nowhere.fileno(), 1)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    with suppress(EOFError, ConnectionError):  # the owner has let go
        if not lifeline.poll():
            target(link, *arguments)
    os._exit(0)


def _close_all_but(*kept: int) -> None:
    """A fork must hold neither its parent's sockets nor anyone's lifeline open."""
    gc.freeze()  # nor may the parent's objects close those numbers again
    for after, before in pairwise([2, *sorted(kept), os.sysconf("SC_OPEN_MAX")]):
        os.closerange(after + 1, before)
