import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

import specnn

EXAMPLES = Path(__file__).parents[2] / "examples"
WITHOUT_TORCH = """
import runpy, sys
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
assert hasattr(sys.modules.get("torch", sys.modules["specnn"]), "freeze"), "the example imported torch"
"""


def run(name, *arguments):
    command = [sys.executable, "-c", WITHOUT_TORCH, EXAMPLES / name, *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    if result.returncode and "LocalEntryNotFoundError" in result.stderr:
        pytest.skip("the model has not been downloaded, and there is no network")
    assert result.returncode == 0, result.stderr
    return result


def test_demo_learns():
    output = run("demo.py").stdout
    first, *_, last = map(float, re.findall(r"loss (\S+)", output))
    assert "torch::nn::Fold(output_size=[16, 16]" in output
    assert last < first / 2


def test_train_digits(tmp_path):
    result = run("train_digits.py", "--epochs", "4", "--save", tmp_path / "digits")
    assert "100%" in result.stderr
    assert float(result.stdout.split()[-1]) > 0.95
    assert specnn.load(tmp_path / "digits")["9.weight"].shape == (10, 512)


def test_classify_image():
    flower = files("sklearn") / "datasets/images/flower.jpg"
    best, second, *_ = run("classify_image.py", flower).stdout.splitlines()
    # ImageNet has no class for this flower. These are torch's answers for the same weights and pixels.
    chance, name = best.split("%")
    assert "sea anemone" in name and "anemone fish" in second
    assert float(chance) == pytest.approx(30.4, abs=0.5)


def test_without_a_network_a_download_is_skipped(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(pytest.skip.Exception):
        run("embed_sentences.py")


def test_embed_sentences():
    ranking = [line.split(maxsplit=1) for line in run("embed_sentences.py").stdout.splitlines()]
    assert [sentence.split()[1] for _, sentence in ranking] == ["cat", "kitten", "dog", "central"]
    assert float(ranking[1][0]) > 0.6 and abs(float(ranking[3][0])) < 0.1


def test_chat():
    turns = "What is the capital of France?", "And of Italy?"
    reply = run("chat.py", "HuggingFaceTB/SmolLM2-135M-Instruct", *turns, "--tokens", "16")
    assert re.search("Paris.*Rome", reply.stdout, re.DOTALL) and "eagerly" not in reply.stderr
