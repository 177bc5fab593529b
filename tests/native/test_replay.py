import numpy as np
import pytest

from specnn_runtime._native import kernel
from specnn_runtime._native.launcher import sharing_every_launch
from specnn_runtime._native.replay import Launch, Replay


@kernel
def scale_and_shift(start, stop, values, terms):
    for index in range(start, stop):
        values[index] = values[index] * terms[0] + terms[1]


@pytest.mark.parametrize("threads", [1, 3])
def test_jobs_run_in_order_on_the_arrays_as_they_are_now(threads):
    values = np.zeros(1000)
    with sharing_every_launch(threads):
        counts_and_terms = [(1000, (2.0, 1.0)), (0, (9.0, 9.0)), (500, (3.0, 0.0))]
        replay = Replay(
            [Launch(scale_and_shift, n, values, terms, work=n) for n, terms in counts_and_terms],
            np.zeros(1, np.int64),
        )
        assert not values.any()
        for start in (1, 10):
            values[...] = start
            replay()
            assert values.tolist() == [3 * (2 * start + 1)] * 500 + [2 * start + 1] * 500


@pytest.mark.parametrize("threads", [1, 3])
def test_a_failing_launch_raises_its_error_and_ends_the_run(threads):
    first, second = np.zeros(10), np.zeros(10)
    with sharing_every_launch(threads):
        launches = [
            Launch(scale_and_shift, n, values, (1.0, 1.0), work=n)
            for n, values in ((11, first), (10, second))
        ]
        with pytest.raises(IndexError, match="scale_and_shift"):
            Replay(launches, np.zeros(1, np.int64))()
    assert not second.any()
