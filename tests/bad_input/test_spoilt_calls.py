"""Spoil every spec's examples. Forward and backward give torch's result or a clear error.

A seeded sample of the faults runs by default, and SPECNN_TEST_ALL_FAULTS=1 runs every one.
"""

import os
import random
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch

import specnn
from specnn_generator.trials.comparison import Mismatch, require_same
from support.attempts import Attempt, Verbatim, attempts_of, is_deliberate, outcome
from support.built_in_specs import CATALOG
from support.faults import faults_of

EVERY_FAULT = bool(os.environ.get("SPECNN_TEST_ALL_FAULTS"))
OF_EACH_KIND = 3

# Where torch is no reference, as patterns over "name part: argument fault".
NOT_COMPARED = re.compile(
    "|".join(
        [
            r"(?i:embedding_?bag) .*(offset|scale_grad|becomes 0|every input)",  # It crashes, or miscounts.
            r"(?i:ctc)",  # It does not check labels, and writes out of bounds.
            r"(?i:(multi|multi_?label)_?margin_?loss) every axis of \d+ becomes 0",  # It reads unset memory.
            r"(?i:group_?norm) .*(\b0\b|\(\d+, 1\)|becomes 1)",  # Groups of no or one value give noise.
            r"kl_div inputs: (size_average|reduce) ",  # It obeys both these flags and `reduction`.
            r"(?i:max_?unpool)\dd .*indices has \d+ all",  # Its threads race to write one place.
            r"interpolate inputs: size \[1\] = 1$",  # Antialiasing to a width of 1 repeats the first row.
            r"scaled_dot_product_attention inputs: scale = 20",  # Both round a saturated softmax's gradient.
            r"scaled_dot_product_attention inputs: key has nan last",  # Its causal mask lets NaN through.
        ]
    )
)
# Errors that torch did not mean to raise, so that their type is no promise.
ACCIDENTS = re.compile(
    "Dimension out of range|Dimension specified as|tuple index out of range|values to unpack|has no attribute"
    r"|select\(\): index"
)

_random = np.random.default_rng(0)
ROWS, IMAGES = (_random.standard_normal(shape, np.float32) for shape in ((3, 5), (2, 2, 4, 5)))
RESIZING = {"input": IMAGES, "size": (3, 7), "align_corners": None}
# Functionals and modes that no example reaches.
OTHERS = [
    Attempt("one_hot", {"input": np.array([[0, 2], [1, 3]]), "num_classes": 4}),
    Attempt("normalize", {"input": ROWS, "p": 2.0, "dim": 1, "eps": 1e-12}),
    Attempt("gumbel_softmax", {"logits": ROWS, "tau": 1.0, "hard": False, "dim": -1}),
    Attempt("interpolate", RESIZING | {"mode": "area"}),
    Attempt("interpolate", RESIZING | {"mode": "bicubic", "antialias": True}),
]


def complaint(attempt, fault):
    """Say what is wrong with specnn's answer to a fault, if anything is."""
    spoilt = fault.applied(attempt)
    ours, is_random = outcome(specnn, spoilt)
    failed = isinstance(ours, Exception)
    # Python's own complaint will do, as it does in torch, about text or None in the place of a number, and
    # about a number in the place of an optional module or tensor.
    mistyped = fault.kind == "type" or (failed and str(ours).startswith("'int' object"))
    if failed and not is_deliberate(ours) and not (mistyped and type(ours) in (TypeError, AttributeError)):
        return f"stray {ours!r}"
    if fault.kind == "layout":
        return layout_complaint(spoilt, ours)
    if NOT_COMPARED.match(f"{attempt.name} {fault}"):
        return None
    if failed and fault.kind in ("shape", "index") and "inputs" in fault.changes:
        theirs, _ = outcome(torch, spoilt)
        if (
            isinstance(theirs, Exception)
            and not isinstance(ours, type(theirs))
            and not ACCIDENTS.search(str(theirs))
        ):
            return f"{ours!r}, but torch raises {theirs!r}"
    if failed and fault.kind == "spelling" and not isinstance(outcome(torch, spoilt)[0], Exception):
        return f"{ours!r}, but torch accepts it"
    if not failed and (
        fault.kind in ("shape", "index", "empty", "value", "spelling") or "has nan" in fault.text
    ):
        return result_complaint(fault, ours, outcome(torch, spoilt)[0], is_random)
    return None


def result_complaint(fault, ours, theirs, is_random):
    if isinstance(theirs, Exception):
        # Some empty tensors and odd settings have a natural meaning that torch does not give them.
        return f"accepted, but torch raises {theirs!r}" if fault.kind in ("shape", "index") else None
    if [output.shape for output in ours.outputs] != [output.shape for output in theirs.outputs]:
        return "the shapes are not torch's"
    if is_random:
        return None
    if fault.kind == "nan":
        lost = [np.isnan(b) & ~np.isnan(a) for a, b in zip(ours.outputs, theirs.outputs, strict=True)]
        return "a NaN is lost" if any(map(np.any, lost)) else None
    return mismatch(ours, theirs, "in torch")


def layout_complaint(spoilt, ours):
    if isinstance(ours, Exception) and "cannot write to" in str(ours):
        return None

    def plain(value):
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        return Verbatim(value.plain()) if isinstance(value, Verbatim) else value

    expected, _ = outcome(
        specnn, replace(spoilt, inputs={name: plain(v) for name, v in spoilt.inputs.items()})
    )
    if isinstance(ours, Exception) or isinstance(expected, Exception):
        return None if repr(ours) == repr(expected) else f"{ours!r}, but on a plain array {expected!r}"
    return mismatch(ours, expected, "on a plain array")


def mismatch(ours, expected, where):
    try:
        return require_same(ours, expected, "here", where)
    except Mismatch as error:
        return str(error)


def complaints(attempts):
    by_kind, chance = defaultdict(list), random.Random(0)
    for attempt in attempts:
        sound, _ = outcome(specnn, attempt)
        assert not isinstance(sound, Exception), sound
        faults = list(faults_of(attempt))
        sizes = [fault for fault in faults if fault.kind in ("shape", "empty", "value", "huge", "index")]
        faults += [first & second for first, second in (chance.sample(sizes, 2) for _ in sizes[::2])]
        for fault in faults:
            by_kind[fault.kind].append((attempt, fault))
    for cases in by_kind.values():
        for attempt, fault in cases if EVERY_FAULT else chance.choices(cases, k=OF_EACH_KIND):
            if found := complaint(attempt, fault):
                yield f"{attempt.name} {fault}: {found}"


@pytest.mark.parametrize("spec", CATALOG.specs, ids=lambda spec: spec.name)
def test_spoilt_examples(spec):
    found = "\n".join(complaints(attempts_of(spec)))
    assert not found, found


@pytest.mark.parametrize("attempt", OTHERS, ids=lambda attempt: attempt.name)
def test_spoilt_calls_of_other_functionals(attempt):
    found = "\n".join(complaints([attempt]))
    assert not found, found
