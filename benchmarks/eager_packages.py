"""Time transformers' `generate` and sentence-transformers' `encode`, unmodified and eager, beside torch.

Prints a Markdown table. The libraries take turns, each in its own process, and their results must agree.
It downloads two models, of 270 MB and 90 MB.
"""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from contenders import new_process
from turns import set_up, take_turns

TEXT = "the keeper of a lighthouse rowed ashore each spring to buy oil and hear what the town had done"
SECONDS_PER_TURN = 0.3


def generating(dtype: str) -> Callable[[], Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    prompt = AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt")
    settings = {"min_new_tokens": 32, "max_new_tokens": 32, "do_sample": False, "output_logits": True}
    # In bfloat16 the texts part ways at some near tie, so only the first token's scores can be compared.
    compared = -1 if dtype == "float32" else 0
    return lambda: model.generate(**prompt, **settings, return_dict_in_generate=True).logits[compared].numpy()


def encoding(count: int) -> Callable[[], Any]:
    from sentence_transformers import SentenceTransformer

    model, random = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"), np.random.default_rng(0)
    sentences = [" ".join(random.choice(TEXT.split(), random.integers(8, 30))) for _ in range(count)]
    return lambda: model.encode(sentences)


# Each case, and how far the results may be apart, as a share of the largest.
CASES = {
    "SmolLM2-135M, `generate` 32 tokens in float32": (partial(generating, "float32"), 1e-4),
    "SmolLM2-135M, `generate` 32 tokens in bfloat16": (partial(generating, "bfloat16"), 0.06),
    "MiniLM, `encode` 1 sentence": (partial(encoding, 1), 1e-4),
    "MiniLM, `encode` 64 sentences": (partial(encoding, 64), 1e-4),
}


def prepare(library: str, case: str, threads: int) -> Callable[[], Any]:
    os.environ.update(TRANSFORMERS_VERBOSITY="error", TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    sys.modules["torchvision"] = None  # Unused here, and it may not load beside torch's CPU build.
    if library == "specnn":
        import specnn

        specnn.as_torch()
    import torch

    torch.set_num_threads(threads)
    return CASES[case][0]()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run only the cases that hold this")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    processes = {library: new_process() for library in ("torch", "specnn")}
    print("| program | torch | specnn | speed |\n|---|--:|--:|--:|")
    for case in [case for case in CASES if arguments.word in case]:
        started = [
            pool.submit(set_up, prepare, name, case, arguments.threads) for name, pool in processes.items()
        ]
        wanted, got = (future.result() for future in started)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=CASES[case][1] * np.abs(wanted).max())
        theirs, ours = take_turns(processes, arguments.rounds, SECONDS_PER_TURN).values()
        print(f"| {case} | {1e3 * theirs:.1f} ms | {1e3 * ours:.1f} ms | {theirs / ours:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
