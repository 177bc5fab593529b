"""Install sentence-transformers into two clean environments, on specnn and on torch, and compare them.

Reports the installed size, the time from starting Python to the first embedding, and the peak memory.
It downloads the packages and a model of 90 MB. Environments that are already in FOLDER are used again.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE, TORCH = "sentence-transformers==6.3.*", "torch==2.13.0"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
EMBEDDING = r"""
import json, os, re
from sentence_transformers import SentenceTransformer
model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
vectors = model.encode(["The lighthouse keeper slept.", "Nobody minded the lamp that night."])
peak = int(re.findall(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[0]) // 1024
print(json.dumps([peak, vectors.ravel().tolist()]), flush=True)
os._exit(0)
"""


def run(*command: object, **variables: str) -> str:
    return subprocess.check_output([*map(str, command)], env=ENVIRONMENT | variables, text=True)


def install(folder: Path, installer: str, library: str) -> None:
    python = folder / "bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    if installer == "uv":
        command = ["uv", "pip", "install", "--compile-bytecode", "--python", python]
    else:
        command = [sys.executable, "-m", "pip", "--python", python, "install"]
    if library == "torch":
        run(*command, "--quiet", TORCH, PACKAGE)
        return
    run(*command, "--quiet", CHECKOUT)
    wheel = run(folder / "bin/specnn", "torch-wheel", folder / "wheels").strip()
    run(*command, "--quiet", wheel, PACKAGE)
    if real := [*folder.rglob("libtorch*")]:
        sys.exit(f"the installer fetched the real torch: {real[0]}")


def first_embedding(folder: Path, **variables: str) -> tuple[float, int, list[float]]:
    """Return the seconds, the peak in MiB, and the embeddings."""
    began = time.perf_counter()
    printed = run(folder / "bin/python", "-c", EMBEDDING, TQDM_DISABLE="1", **variables)
    return time.perf_counter() - began, *json.loads(printed)


def report(folder: Path, library: str, repeats: int) -> list[float]:
    size = sum(path.stat().st_size for path in (folder / "lib").rglob("*") if path.is_file()) >> 20
    with tempfile.TemporaryDirectory() as cache:
        cold, cold_peak, vectors = first_embedding(folder, SPECNN_CACHE_DIR=cache)
        runs = [first_embedding(folder, SPECNN_CACHE_DIR=cache) for _ in range(repeats)]
    seconds, peak = (statistics.median(run[column] for run in runs) for column in (0, 1))
    print(
        f"{library}: {size} MiB installed; first embedding after {seconds:.1f} s, with a peak of {peak:.0f} "
        f"MiB ({cold:.1f} s and {cold_peak} MiB the very first time)",
        flush=True,
    )
    return vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="where to keep the environments")
    parser.add_argument("--installer", choices=["pip", "uv"], default="pip")
    parser.add_argument("--only", choices=["torch", "specnn"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments, results = parser.parse_args(), []
    # torch goes first, so that the model's download does not count as compiling kernels.
    for library in [arguments.only] if arguments.only else ["torch", "specnn"]:
        folder = arguments.folder.resolve() / f"{library}-{arguments.installer}"
        if not any(folder.glob("lib/*/site-packages/sentence_transformers")):
            install(folder, arguments.installer, library)
        results.append(report(folder, library, arguments.repeats))
    if len(results) == 2:
        print(
            f"The embeddings differ by at most {max(abs(a - b) for a, b in zip(*results, strict=True)):.0e}"
        )


if __name__ == "__main__":
    main()
