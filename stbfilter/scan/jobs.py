"""Scanning many files: here, on several cores, or on a Dask cluster. The results are the same."""

import os
import pickle
from collections.abc import Generator
from concurrent.futures import CancelledError, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cached_property
from multiprocessing import get_context, parent_process
from pathlib import Path
from signal import SIG_DFL, SIGINT, signal
from threading import Thread

from stbfilter.engine.examples import Filter
from stbfilter.engine.filterset import FilterSet
from stbfilter.errors import StbfilterError, UsageError
from stbfilter.scan.airing import ScannedAiring
from stbfilter.scan.reading import Advance
from stbfilter.scan.recordings import Staging
from stbfilter.scan.source import scan_source

Outcome = list[ScannedAiring] | StbfilterError
_CONNECT_S = 20


class ScanJob:
    """What to look for. Each process that receives it indexes the filters once."""

    def __init__(self, filters: list[Filter], exhaustive: bool, staging: Staging | None) -> None:
        self.filters, self.exhaustive, self.staging = filters, exhaustive, staging

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ScanJob, (self.filters, self.exhaustive, self.staging)

    @cached_property
    def _filterset(self) -> FilterSet:
        return FilterSet(self.filters, self.exhaustive)

    def run(self, path: Path, advance: Advance = lambda share: None) -> Outcome:
        try:
            return scan_source(path, self._filterset, self.staging, advance)
        except StbfilterError as error:
            return error
        except Exception as error:  # noqa: BLE001 - one file must not stop the others
            return StbfilterError(f"cannot scan {path}: {error!r}; please report this fault")


def run_here(job: ScanJob, paths: list[Path], advance: Advance) -> Generator[Outcome]:
    """Like the two below, this gives an outcome for each path in turn, and advances by 1 each."""
    for path in paths:
        done = 0.0

        def step(share: float) -> None:
            nonlocal done
            share = min(share, 1 - done)
            done += share
            advance(share)

        outcome = job.run(path, step)
        step(1)
        yield outcome


def run_on_cores(
    job: ScanJob, paths: list[Path], advance: Advance, cores: int
) -> Generator[Outcome]:
    done = 0
    while done < len(paths):
        for outcome in _until_crash(job, paths[done:], cores):
            done += 1
            advance(1)
            yield outcome
        if done < len(paths):
            # Any of the files in hand may have caused the crash, so try the first on its own.
            alone = list(_until_crash(job, [paths[done]], 1))
            yield alone[0] if alone else _crashed(paths[done])
            done += 1
            advance(1)


def run_on_cluster(
    job: ScanJob, paths: list[Path], advance: Advance, address: str
) -> Generator[Outcome]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UsageError("--cluster needs Dask; install stbfilter[cluster]") from error
    try:
        with Client(address, timeout=_CONNECT_S, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=_CONNECT_S)
            # A task's result is made again if its worker dies; scattered data would be lost.
            shared = client.submit(pickle.loads, pickle.dumps(job), pure=False)
            tasks = [
                client.submit(ScanJob.run, shared, path.absolute(), pure=False) for path in paths
            ]
            for path, task in zip(paths, tasks, strict=True):
                try:
                    yield task.result()
                except KilledWorker:
                    yield _crashed(path)
                advance(1)
    except (OSError, ValueError, CancelledError) as error:
        raise StbfilterError(
            f"cannot use the Dask cluster at {address} ({error}); check that its scheduler runs "
            "and has workers"
        ) from error


_job: ScanJob  # in a worker process


def _start_worker(job: ScanJob) -> None:
    global _job
    _job = job
    signal(SIGINT, SIG_DFL)  # Ctrl-C ends it at once, without a traceback
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(path: Path) -> Outcome:
    return _job.run(path)


def _until_crash(job: ScanJob, paths: list[Path], cores: int) -> Generator[Outcome]:
    context = get_context("spawn")
    pool = ProcessPoolExecutor(min(cores, len(paths)), context, _start_worker, (job,))
    try:
        yield from pool.map(_run_in_worker, paths)
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _crashed(path: Path) -> StbfilterError:
    return StbfilterError(f"{path} crashed the process that scanned it; check that it plays")
