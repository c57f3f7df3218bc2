import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from stbfilter.errors import StbfilterError
from stbfilter.scan import jobs
from tests.support.broadcast import Broadcast, filters_for


@pytest.fixture(scope="module")
def job():
    return jobs.ScanJob(filters_for(1).pictures.definitions, False, None)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("jobs") / f"{n}.ts" for n in range(4)]
    for seconds, path in enumerate(paths):
        path.write_bytes(b"".join(Broadcast().pictures((0, seconds), (1, 3), (0, 30))))
    return paths


@pytest.fixture(scope="module")
def expected(job, paths):
    outcomes = list(jobs.run_here(job, paths, lambda share: None))
    assert [round(airings[0].start_s) for airings in outcomes] == [0, 1, 2, 3]
    return outcomes


def test_cores_give_the_same_results_and_a_bad_file_stops_nothing(job, paths, expected):
    first, *rest = jobs.run_on_cores(job, [paths[0].parent / "absent", *paths], lambda _: None, 2)
    assert isinstance(first, StbfilterError) and "absent" in str(first)
    assert rest == expected


class Fatal:
    """In place of a path: ends the process that receives it, as a decoder's crash would."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_file_that_crashes_its_process_costs_only_itself(job, paths, expected):
    crashed, result = jobs.run_on_cores(job, [Fatal(), paths[1]], lambda share: None, 1)
    assert ("crashed" in str(crashed), result) == (True, expected[1])


def test_a_cluster_gives_the_same_results_though_a_worker_is_killed(job, paths, expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with ExitStack() as stack:
        address = stack.enter_context(distributed.LocalCluster(**local)).scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1"]
        command += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        workers = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        client = stack.enter_context(distributed.Client(address))
        client.wait_for_workers(2, timeout=120)
        pids = client.run(os.getpid)
        outcomes = jobs.run_on_cluster(job, paths * 50, lambda share: None, address)
        results = [next(outcomes)]
        busy, tasks = max(client.processing().items(), key=lambda pair: len(pair[1]))
        os.kill(pids[busy], signal.SIGKILL)
        assert tasks
        assert results + list(outcomes) == expected * 50


def test_a_bad_cluster_address_is_explained(job, paths):
    pytest.importorskip("distributed")
    with pytest.raises(StbfilterError, match="cannot use the Dask cluster"):
        next(jobs.run_on_cluster(job, paths, lambda share: None, "nonsense://127.0.0.1"))
