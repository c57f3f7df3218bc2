"""Runs a test or a tool in a network namespace of its own, as `unshare -rn` does.

Loopback is up and carries 224.0.0.0/4, and nothing leads outside. The function runs in a forked
child, so it can use fixtures; whatever processes it leaves behind are ended with it.
"""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
IP = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")


class NoNamespace(Exception):
    """This machine does not allow one."""


def ip(command):
    subprocess.run([IP, *command.split()], check=True)


def add_link(name, *addresses):
    """An interface whose cable ends at `name`-peer, inside the same namespace."""
    ip(f"link add name {name} type veth peer name {name}-peer")
    for address in addresses:
        ip(f"address add {address} dev {name}" + " nodad" * (":" in address))
    ip(f"link set {name}-peer up")
    ip(f"link set {name} up")


def in_namespace(test):
    """Decorates a synchronous test or fixture. It skips where namespaces are not allowed."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        try:
            return run_in_namespace(test, *args, **kwargs, timeout_s=400)
        except NoNamespace as reason:
            pytest.skip(f"needs a network namespace: {reason}")

    return run


def run_in_namespace(function, *args, timeout_s=None, **kwargs):
    """Return what the function returns. Its failure becomes an AssertionError here."""
    context = multiprocessing.get_context("fork")
    results, sender = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(sender, function, args, kwargs))
    child.start()
    sender.close()
    try:
        if not results.poll(timeout_s):
            raise TimeoutError(f"still running after {timeout_s} s")
        error, value = results.recv()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.join()
        results.close()
    if error:
        raise error(value)
    return value


def _child(sender, function, args, kwargs):
    os.setpgid(0, 0)
    try:
        _enter()
        result = function(*args, **kwargs)
        sys.stdout.flush()  # The parent ends this process as soon as it has the result.
        sender.send((None, result))
    except (NoNamespace, pytest.skip.Exception) as reason:
        sender.send((NoNamespace, str(reason)))
    except Exception, SystemExit, pytest.fail.Exception:  # noqa: BLE001 - handed to the parent
        sender.send((AssertionError, traceback.format_exc()))


def _enter():
    if not IP:
        raise NoNamespace("the ip program is missing")
    user, group = os.getuid(), os.getgid()
    try:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWNS):
            raise OSError(os.strerror(ctypes.get_errno()))
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    except OSError as error:
        raise NoNamespace(error) from error
    ip("link set lo up multicast on")
    ip("route add 224.0.0.0/4 dev lo src 127.0.0.1")
