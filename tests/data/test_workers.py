import multiprocessing
import time

import pytest

from specnn.utils import data
from specnn_runtime._data import workers
from support.loading import Numerals, Shards, misbehave, noise
from support.processes import output_of, start_python


def batches_of(samples, **arguments):
    return iter(data.DataLoader(samples, None, collate_fn=misbehave, **{"num_workers": 2} | arguments))


@pytest.fixture(autouse=True)
def workers_end(monkeypatch):
    monkeypatch.setattr(workers, "_GRACE_SECONDS", 0.5)
    before = set(multiprocessing.active_children())
    yield
    deadline = time.monotonic() + 60
    while set(multiprocessing.active_children()) - before:
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_streams_are_batched_and_may_be_shared_among_workers():
    def batches(**arguments):
        return [batch.tolist() for batch in data.DataLoader(Shards(), 3, **arguments)]

    assert batches() == [[0, 1, 2], [3, 4, 5], [6]]
    assert batches(num_workers=2) == [[0, 2, 4], [1, 3, 5], [6]]
    assert batches(num_workers=2, drop_last=True) == [[0, 2, 4], [1, 3, 5]]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_draw_different_numbers(method):
    first, second = data.DataLoader(range(2), num_workers=2, collate_fn=noise, multiprocessing_context=method)
    assert not set(first) & set(second)


@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        ("raise", KeyError, r"(?s)worker 1.*in misbehave"),
        ("raise what cannot be unpickled", RuntimeError, "PickyError: a.jpg is empty"),
        ("return what cannot be pickled", TypeError, "cannot pickle"),
        ("stop", RuntimeError, "StopIteration"),
    ],
)
def test_an_error_takes_the_place_of_its_batch(fault, error, cause):
    batches = batches_of([0, fault, *range(2, 9)])
    assert next(batches) == 0
    with pytest.raises(error, match=cause):
        next(batches)
    assert list(batches) == list(range(2, 9))


@pytest.mark.parametrize("count", [0, 1])
def test_a_stream_goes_on_after_an_error(count):
    batches = iter(data.DataLoader(Numerals(), num_workers=count))
    assert next(batches).item() == 0
    with pytest.raises(ValueError, match="'x'"):
        next(batches)
    assert [batch.item() for batch in batches] == [2]


@pytest.mark.parametrize("dataset", [range(2), Shards()], ids=["indexed", "stream"])
def test_an_error_in_worker_init_fn_reaches_the_loop(dataset):
    with pytest.raises(TypeError, match="has no len"):
        next(batches_of(dataset, worker_init_fn=len))


def test_a_death_is_never_taken_for_the_end():
    batches = batches_of(["die", 1])
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"terminated.*exit code 3"):
            next(batches)


def test_a_batch_that_timed_out_is_awaited_again():
    batches, timeouts = batches_of([0.3, 1], timeout=0.05), 0
    while True:
        try:
            assert next(batches) == 0.3
            break
        except RuntimeError as error:
            assert "timeout" in str(error)
            timeouts += 1
    assert timeouts


def test_persistent_workers_start_each_epoch_afresh():
    loader = data.DataLoader(Shards(), None, num_workers=2, persistent_workers=True)
    abandoned = iter(loader)
    next(abandoned)
    assert list(loader) == list(range(7))
    with pytest.raises(RuntimeError, match="newer iterator"):
        next(abandoned)
    victim = loader._workers.members[0].process
    victim.kill()
    victim.join()
    assert list(loader) == list(range(7))


LEAVING_WORKERS_BEHIND = """
import multiprocessing, time
from specnn.utils import data
from specnn_runtime._data import workers

def leave_a_stuck_worker():
    global batches
    loader = data.DataLoader([0, 10**6], None, num_workers=1, collate_fn=time.sleep, persistent_workers=True)
    print(next(batches := iter(loader)), flush=True)

if __name__ == "__main__":
    workers._GRACE_SECONDS = 0.2
    multiprocessing.set_start_method("fork")
    child = multiprocessing.Process(target=leave_a_stuck_worker)
    child.start()
    child.join()
    leave_a_stuck_worker()
"""


def test_a_program_and_its_children_exit_although_workers_are_stuck():
    assert output_of(start_python("-c", LEAVING_WORKERS_BEHIND)).split() == ["None", "None"]
