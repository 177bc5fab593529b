"""What each format of `freeze(model, weights=...)` costs in accuracy, and gains in memory and time.

Prints Markdown tables. It downloads models of 90 to 440 MB. The text is from the Python Language Reference
(by the Python Software Foundation, under the PSF licence), as every Python holds it for `help`.
"""

import argparse
import gc
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import serving
from contenders import new_process
from turns import set_up, take_turns

FORMATS = ("float32", "float16", "bfloat16", "int8")
PEER = "ONNX Runtime int8"
LANGUAGE, SENTENCES = "HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"
TEXT = " ".join(" ".join(topics[name] for name in ("objects", "execmodel", "try")).split())
PAGES, PAGE_TOKENS = 6, 512
CASES = [
    serving.Case("MiniLM, 1x24", SENTENCES, ((1, 24),)),
    serving.Case("MiniLM, 8x128", SENTENCES, ((8, 128),)),
    serving.Case("BERT-base, 1x128", "google-bert/bert-base-uncased", ((1, 128),)),
]


def _frozen(kind: str, name: str, format: str) -> tuple[Any, Any, Any]:
    """Return specnn, the frozen model and its tokenizer."""
    os.environ.update(TRANSFORMERS_VERBOSITY="error", TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    import specnn

    specnn.as_torch()
    import transformers

    model = getattr(transformers, kind).from_pretrained(name, dtype="float32")
    fast = specnn.freeze(model, weights=None if format == "float32" else format)
    return specnn, fast, transformers.AutoTokenizer.from_pretrained(name)


def _resident_bytes(specnn: Any) -> int:
    gc.collect()
    specnn.empty_cache()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def language(format: str) -> tuple[float, float]:
    """Return the perplexity, and the memory that dropping the model frees, over that of float32 weights."""
    specnn, fast, tokenizer = _frozen("AutoModelForCausalLM", LANGUAGE, format)
    pages = specnn.tensor(tokenizer(TEXT)["input_ids"][: PAGES * PAGE_TOKENS]).view(PAGES, 1, PAGE_TOKENS)
    with specnn.no_grad():
        losses = [
            specnn.nn.functional.cross_entropy(fast(page, use_cache=False).logits[0, :-1], page[0, 1:]).item()
            for page in pages
        ]
    # A copy has no arena, which a page's logits fill. Nor has it packed weights until it is called.
    fast = specnn.freeze(fast)
    fast(pages[0, :, :1], use_cache=False)
    size, before = 4 * sum(weight.numel() for weight in fast.parameters()), _resident_bytes(specnn)
    del fast
    return float(np.exp(np.mean(losses))), (before - _resident_bytes(specnn)) / size


def embeddings(format: str) -> Any:
    """Return the mean of each sentence's last hidden states, at unit length."""
    _, fast, tokenizer = _frozen("AutoModel", SENTENCES, format)
    batch = tokenizer(
        TEXT.split(". ")[:100], padding=True, truncation=True, max_length=64, return_tensors="pt"
    )
    sums = (fast(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1).numpy()
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _alone(function: Callable[..., Any], *args: Any) -> Any:
    with new_process() as process:
        return process.submit(function, *args).result()


def accuracy() -> None:
    print("| weights | SmolLM2's perplexity | its memory | MiniLM's least cosine |\n|---|--:|--:|--:|")
    exact = None
    for format in FORMATS:
        (perplexity, share), vectors = _alone(language, format), _alone(embeddings, format)
        exact = vectors if exact is None else exact
        print(
            f"| {format} | {perplexity:.3f} | {share:.1%} | {(vectors * exact).sum(1).min():.5f} |",
            flush=True,
        )


def prepare(contender: str, case: serving.Case, folder: Path) -> Callable[[], Any]:
    [request] = case.requests
    if contender == PEER:
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        # Without reduce_range, processors that lack VNNI saturate.
        quantize_dynamic(folder / "model.onnx", folder / "int8.onnx", per_channel=True, reduce_range=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = os.cpu_count()
        session = onnxruntime.InferenceSession(folder / "int8.onnx", options)
        return lambda: session.run(None, {f"input{n}": array for n, array in enumerate(request)})[0]
    specnn, fast, _ = _frozen("AutoModel", case.model, contender)
    for _ in range(serving.WARMING_CALLS):
        fast(*map(specnn.from_numpy, request))
    return lambda: fast(*map(specnn.from_numpy, request))[0].numpy()


def speed() -> None:
    contenders = (*FORMATS, PEER)
    print(f"| ms (error) | {' | '.join(contenders)} |\n|---|{'--:|' * len(contenders)}")
    for case in CASES:
        with tempfile.TemporaryDirectory() as name:
            wanted, processes = (
                _alone(serving.export, case, Path(name)),
                {c: new_process() for c in contenders},
            )
            outputs = [p.submit(set_up, prepare, c, case, Path(name)).result() for c, p in processes.items()]
        seconds = take_turns(processes, serving.ROUNDS, serving.SECONDS_PER_TURN).values()
        errors = [np.linalg.norm(output - wanted) / np.linalg.norm(wanted) for output in outputs]
        cells = [f"{1e3 * time:.1f} ({error:.2%})" for time, error in zip(seconds, errors, strict=True)]
        print(f"| {case.label} | {' | '.join(cells)} |", flush=True)
        for process in processes.values():
            process.shutdown()


def main() -> None:
    tables = {"accuracy": accuracy, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables, help="print only this one")
    chosen = parser.parse_args().table
    for name in [chosen] if chosen else tables:
        tables[name]()
        print()


if __name__ == "__main__":
    main()
