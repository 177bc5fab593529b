"""What the first release pickled opens, and behaves as it did then."""

import pickle

import numpy as np
import pytest

from support.projects import REPOSITORY
from support.released_pickles import observed

STORED = pickle.loads((REPOSITORY / "tests/fixtures/pickles_v1.pickle").read_bytes())


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole(name):
    pickled, expected = STORED[name]
    for fact, wanted in zip(observed(pickle.loads(pickled)), expected, strict=True):
        if isinstance(wanted, str):
            assert fact == wanted
        else:
            np.testing.assert_allclose(fact, wanted, rtol=1e-4, atol=1e-5, strict=True)
