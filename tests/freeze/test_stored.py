"""Frozen models that the first release pickled, each with an input and the output that it gave then."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from support.side_by_side import assert_close

STORED = Path(__file__).parents[1] / "fixtures" / "frozen_v1"


@pytest.mark.parametrize(("name", "dtype"), [("convolutional", np.float32), ("transformer", np.int64)])
def test_a_released_pickle_opens_and_runs(name, dtype):
    stored = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    input, output = np.array(stored["input"], dtype), np.float32(stored["output"])
    assert_close(stored["frozen"](input).numpy(), output)
    assert_close(pickle.loads(pickle.dumps(stored["frozen"]))(input[:1]).numpy(), output[:1])
