"""Calls of modules and functionals as plain data, which can be spoilt and run on specnn or on torch."""

import dis
import inspect
import sys
import warnings
import zlib
from dataclasses import dataclass, field

import numpy as np
import torch
from numba.core.errors import NumbaError

import specnn
from specnn_generator.evaluation import evaluate
from specnn_generator.model import ExampleObject
from specnn_generator.trials.case import Call, Case, Result, as_array, tensors_in
from support.built_in_specs import PROJECT


@dataclass(frozen=True)
class Attempt:
    """`name` is a class of `nn`, or a function of `nn.functional`, which has only `inputs`."""

    name: str
    inputs: dict
    options: dict = field(default_factory=dict)
    replaced: dict = field(default_factory=dict)  # Parameters and buffers to assign after construction.
    training: bool = True

    @property
    def is_module(self):
        return self.name[0].isupper()

    def target(self, library):
        return getattr(library.nn if self.is_module else library.nn.functional, self.name)


@dataclass(frozen=True)
class Verbatim:
    """An array that is passed as it is, instead of as a tensor."""

    array: np.ndarray

    def plain(self):
        return self.array.astype(self.array.dtype.newbyteorder("="), order="C")


def attempts_of(spec):
    """Each example, and each call that it makes of a functional of the spec's own."""
    for example in spec.examples:
        case = Case(PROJECT, spec, example)
        if spec.module:
            defaults = {
                name: p.default for name, p in inspect.signature(case.subject.target).parameters.items()
            }
            options = {o.name: defaults[o.name] for o in spec.options if not callable(defaults[o.name])}
            inputs = {i.name: evaluate(PROJECT, i.default or "None") for i in spec.inputs}
            yield Attempt(spec.name, inputs | case.inputs, options | case.options, training=example.training)
        yield from _first_functional_call(Call(case, "float32"))


def _first_functional_call(call):
    home, found = call.subject.target.forward if call.module else call.subject.target, []
    homes = (home.__globals__["__name__"], "specnn._modules.padding_functionals")

    def listen(frame, event, _):
        name = frame.f_code.co_name
        if (
            event == "call"
            and frame.f_globals.get("__name__") in homes
            and hasattr(specnn.nn.functional, name)
        ):
            arguments = inspect.getargvalues(frame)
            values = {key: arguments.locals[key] for key in arguments.args}
            found.append(Attempt(name, {key: _plain(v) for key, v in values.items() if not callable(v)}))

    sys.setprofile(listen)
    try:
        call.forward()
    finally:
        sys.setprofile(None)
    return found[:1]


def _plain(value):
    return as_array(value).copy() if isinstance(value, specnn.Tensor) else value


def _converted(library, value):
    if isinstance(value, ExampleObject):
        names = {"specnn": library, "nn": library.nn, "F": library.nn.functional}
        return evaluate(PROJECT, value.source, names)
    if isinstance(value, tuple):
        return tuple(_converted(library, item) for item in value)
    if isinstance(value, Verbatim):
        return value.array
    return library.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value


def built(library, attempt):
    """The module, with parameters that depend only on their names and shapes."""
    options = {name: _converted(library, value) for name, value in attempt.options.items()}
    module = attempt.target(library)(**options).train(attempt.training)
    for name, parameter in module.named_parameters():
        random = np.random.default_rng(zlib.crc32(name.encode()))
        as_array(parameter)[...] = random.uniform(-1, 1, tuple(parameter.shape))
    for path, value in attempt.replaced.items():
        owner, _, name = path.rpartition(".")
        owner, tensor = module.get_submodule(owner), _converted(library, value)
        if tensor is not None and name in dict(owner.named_parameters()):
            tensor = library.nn.Parameter(tensor, requires_grad=tensor.dtype.is_floating_point)
        setattr(owner, name, tensor)
    return module


def outcome(library, attempt):
    """Run forward and backward. Return the result and whether it is random, or the exception and None."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _run(library, attempt)
    except Exception as error:
        return error, None


def _run(library, attempt):
    inputs = {name: _converted(library, value) for name, value in attempt.inputs.items()}
    leaves = {}
    for name, value in attempt.inputs.items():
        fixed = name.startswith(("running_", "_random", "pos_")) or "mask" in name or name == "target"
        fixed |= name == "weight" and ("target" in inputs or inputs.get("max_norm") is not None)
        if isinstance(value, np.ndarray) and value.dtype.kind == "f" and not fixed:
            leaves[name] = inputs[name].requires_grad_()
            inputs[name] = leaves[name].clone()
    function = built(library, attempt) if attempt.is_module else attempt.target(library)
    if attempt.is_module:
        leaves |= {name: p for name, p in function.named_parameters() if p.requires_grad}
    specnn.manual_seed(0)
    before = as_array(specnn.get_rng_state())
    (_, first), *rest = inputs.items()  # Its name is not always torch's.
    outputs = list(tensors_in(function(first, **dict(rest))))
    is_random = not np.array_equal(before, as_array(specnn.get_rng_state()))
    roots = [output for output in outputs if getattr(output, "requires_grad", False)]
    gradients = {}
    if roots and leaves:
        random = np.random.default_rng(4)
        upstream = [library.from_numpy(random.standard_normal(tuple(r.shape), np.float32)) for r in roots]
        upstream = [gradient.to(root.dtype) for gradient, root in zip(upstream, roots, strict=True)]
        found = library.autograd.grad(roots, [*leaves.values()], upstream, allow_unused=True)
        gradients = {name: _numbers(g) for name, g in zip(leaves, found, strict=True) if g is not None}
    buffers = {name: as_array(b) for name, b in function.named_buffers()} if attempt.is_module else {}
    return Result([_numbers(output) for output in outputs], gradients, buffers), is_random


def _numbers(value):
    if isinstance(value, torch.Tensor):
        value = value.to_dense()
    return value if isinstance(value, np.ndarray) else as_array(value)


def is_deliberate(error):
    """Whether a `raise` statement of specnn's made the error, and not for a kernel out of bounds."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    frame = last.tb_frame
    return (
        frame.f_globals.get("__name__", "").startswith("specnn")
        and dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        and not isinstance(error, NumbaError | MemoryError)
        and "<kernel" not in str(error)
        and bool(str(error))
    )
