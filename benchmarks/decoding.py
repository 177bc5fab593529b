"""Time transformers' `generate` under `freeze(model)`, beside llama.cpp, with weights of 32, 16 and 8 bits.

Prints a Markdown table. Our times include all of `generate`; llama.cpp's leave out choosing the tokens. It
needs `pip install llama-cpp-python gguf`, which compiles for some minutes, and a model of the Llama kind.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from contenders import new_process
from turns import set_up, take_turns

PROMPT, ROUNDS, SECONDS_PER_TURN = range(1000, 1016), 5, 0.5
# Our format, and llama.cpp's of the same size.
FORMATS = {None: "F32", "float16": "F16", "int8": "Q8_0"}
GENERATING: dict[str, dict[str, Any]] = {
    "static cache": {"cache_implementation": "static"},
    "default cache": {},
    "default cache, sampling": {"do_sample": True, "temperature": 0.8, "top_k": 50, "top_p": 0.9},
}
# What llama.cpp calls each size in transformers' configuration.
SIZES = {
    "vocab_size": "vocab_size",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "block_count": "num_hidden_layers",
    "head_count": "num_attention_heads",
    "head_count_kv": "num_key_value_heads",
    "layer_norm_rms_eps": "rms_norm_eps",
}


def _load(name: str) -> Any:
    os.environ.update(TRANSFORMERS_VERBOSITY="error", TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    import specnn

    specnn.as_torch()
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    # Published weights mostly fit in 16 bits exactly, and `freeze` would then read only those.
    for parameter in model.parameters():
        parameter.data.mul_(1.0001)
    return model


def convert(name: str, path: Path, format: str) -> None:
    """Write a file that takes llama.cpp as long as the real one would. Its text would be nonsense."""
    import gguf

    model, file, kinds = _load(name), gguf.GGUFWriter(path, "llama"), gguf.GGMLQuantizationType
    file.add_tokenizer_model("none")
    for theirs, ours in SIZES.items():
        getattr(file, f"add_{theirs}")(getattr(model.config, ours))
    renaming = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        kind, array = kinds[format if parameter.ndim > 1 else "F32"], parameter.detach().numpy()
        file.add_tensor(renaming.get_name(key, [".weight"]), gguf.quantize(array, kind), raw_dtype=kind)
    for part in ("header", "kv_data", "tensors"):
        getattr(file, f"write_{part}_to_file")()
    file.close()


def llama_cpp(path: Path, tokens: int, threads: int) -> Callable[[], None]:
    from llama_cpp import Llama

    model = Llama(str(path), n_threads=threads, n_threads_batch=threads, n_ctx=tokens + 64, verbose=False)

    def generate() -> None:
        model.reset()
        model.eval([*PROMPT])
        for _ in range(tokens - 1):
            model.eval([PROMPT[0]])

    return generate


def frozen(name: str, weights: str | None, settings: Any, tokens: int, threads: int) -> Callable[[], None]:
    model = _load(name)
    import specnn

    specnn.set_num_threads(threads)
    fast = specnn.freeze(model, weights=weights)
    settings = {"do_sample": False, "min_new_tokens": tokens, "max_new_tokens": tokens} | settings

    def generate() -> None:
        fast.generate(specnn.tensor([[*PROMPT]]), **settings)

    generate(), generate()
    return generate


def reading(nbytes: int, threads: int) -> Callable[[], None]:
    """Read as many bytes as the weights take, and do nothing else."""
    import specnn

    specnn.set_num_threads(threads)
    memory = specnn.from_numpy(np.ones(nbytes // 4, np.float32))
    return lambda: memory.sum().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=96)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    sizes = arguments.tokens, arguments.threads
    print("| weights | contender | tokens a second | beside llama.cpp | share of the memory's speed |")
    print("|---|---|--:|--:|--:|")
    for weights, format in FORMATS.items():
        with tempfile.TemporaryDirectory() as folder, new_process() as converter:
            path = Path(folder, "model.gguf")
            converter.submit(convert, arguments.model, path, format).result()
            calls = {
                "memory": (reading, path.stat().st_size, sizes[1]),
                "llama.cpp": (llama_cpp, path, *sizes),
            }
            for label, settings in GENERATING.items():
                calls[f"specnn, {label}"] = (frozen, arguments.model, weights, settings, *sizes)
            processes = {label: new_process() for label in calls}
            for label, call in calls.items():
                processes[label].submit(set_up, *call).result()
            seconds = take_turns(processes, ROUNDS, SECONDS_PER_TURN)
            speed = path.stat().st_size / (least := seconds.pop("memory"))
        for process in processes.values():
            process.shutdown()
        for label, taken in seconds.items():
            rate, ratio = arguments.tokens / taken, seconds["llama.cpp"] / taken
            share = f"{least * rate:.0%} of {speed / 1e9:.0f} GB/s"
            print(f"| {weights or 'float32'} | {label} | {rate:.0f} | {ratio:.2f}x | {share} |", flush=True)


if __name__ == "__main__":
    main()
