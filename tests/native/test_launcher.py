from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from specnn_runtime._native import get_num_threads, kernel, launch, set_num_threads
from specnn_runtime._native.cpu import usable_cores

MUCH = 10**9


@pytest.fixture(autouse=True)
def restore_threads():
    before = get_num_threads()
    yield
    set_num_threads(before)


@kernel
def visit(start, stop, visits, fail_at):
    for i in range(start, stop):
        if i == fail_at:
            raise ValueError("refused item")
        visits[i] += 1


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_every_item_is_visited_once(threads):
    set_num_threads(threads)
    for count in [0, 1, 2, 5, 28, 29, 1000] * 100:
        visits = np.zeros(count, np.int64)
        launch(visit, count, visits, -1, work=MUCH)
        assert (visits == 1).all()


@kernel
def meet(start, stop, arrived, met):
    for i in range(start, stop):
        arrived[i] = 1
        for _ in range(2_000_000):
            if np.sum(arrived.copy()) == 2:
                met[i] = 1
                break


def test_two_threads_really_run_at_once():
    set_num_threads(2)
    arrived, met = np.zeros(2, np.int64), np.zeros(2, np.int64)
    launch(meet, 2, arrived, met, work=MUCH)
    assert met.all()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("fail_at", [0, 99])
def test_an_error_reaches_the_caller_and_the_team_goes_on(threads, fail_at):
    set_num_threads(threads)
    visits = np.zeros(100, np.int64)
    with pytest.raises(ValueError, match="refused item"):
        launch(visit, 100, visits, fail_at, work=MUCH)
    with pytest.raises(IndexError, match="kernel visit"):
        launch(visit, 101, visits, -1, work=MUCH)
    visits[:] = 0
    launch(visit, 100, visits, -1, work=MUCH)
    assert (visits == 1).all()


def test_python_threads_may_launch_at_once():
    set_num_threads(2)

    def many_launches(_):
        visits = np.zeros(5000, np.int64)
        for _ in range(200):
            launch(visit, visits.size, visits, -1, work=MUCH)
        return visits

    with ThreadPoolExecutor(8) as pool:
        assert (np.array(list(pool.map(many_launches, range(8)))) == 200).all()


def test_bad_thread_counts_are_refused():
    with pytest.raises(RuntimeError, match="got 0"):
        set_num_threads(0)
    with pytest.raises(TypeError):
        set_num_threads(1.5)


V1 = "4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n0::/"


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "1600000 100000"}, 8),
        ("0::/slice/unit", {"slice/unit/cpu.max": "300000 100000"}, 3),
        ("0::/slice/unit", {"slice/unit/cpu.max": "max 100000", "slice/cpu.max": "200000 100000"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        (V1, {"cpu/docker/abc/cpu.cfs_quota_us": "40000", "cpu/docker/abc/cpu.cfs_period_us": "10000"}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_the_default_follows_cpu_quotas(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(8)), raising=False)
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == cores
