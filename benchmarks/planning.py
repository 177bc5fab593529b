"""What planning costs `freeze(model)`: on first use, and on a stream of shapes that are all new.

Run it twice, so that the kernels are compiled. It downloads two models, of 90 MB and 440 MB.
"""

import itertools
import math
import os
import resource
import time
from collections.abc import Callable
from typing import Any

import specnn

# The thousand smallest batches, on which planning weighs most.
SHAPES = sorted(itertools.product(range(1, 200), repeat=2), key=math.prod)[:1000]
CHUNK = 50


def _seconds(call: Callable[..., Any], *args: Any) -> float:
    began = time.perf_counter()
    call(*args)
    return time.perf_counter() - began


def _serve(model: Any, shapes: list[tuple[int, int]]) -> None:
    for shape in shapes:
        ids = specnn.ones(shape, dtype=specnn.int64)
        model(ids * 1000, ids)


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


@specnn.no_grad()
def main() -> None:
    os.environ.update(TRANSFORMERS_VERBOSITY="error", TQDM_DISABLE="1")
    specnn.as_torch()
    from transformers import AutoModel

    model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    fast = specnn.freeze(model)
    _serve(model, [SHAPES[0], SHAPES[-1]])
    before, eager, frozen = _peak(), 0.0, 0.0
    for start in range(0, len(SHAPES), CHUNK):
        eager += _seconds(_serve, model, SHAPES[start : start + CHUNK])
        frozen += _seconds(_serve, fast, SHAPES[start : start + CHUNK])
    print(
        f"MiniLM on {len(SHAPES)} new shapes: {frozen:.1f} s, which is {frozen / eager:.2f} times eager's; "
        f"peak memory grew by {_peak() - before:.0f} MiB"
    )
    model = AutoModel.from_pretrained("google-bert/bert-base-uncased")
    seconds = _seconds(lambda: _serve(specnn.freeze(model), [(1, 128)] * 2))
    print(f"BERT-base, from freeze to the end of its second call, after which it replays: {seconds:.1f} s")


if __name__ == "__main__":
    main()
