"""Objects that users pickle, and what can be observed of each.

tests/fixtures/pickles_v1.pickle holds them as the first release stored them, each with what that release
observed. To write such a file, run `python -c "from support.released_pickles import write; write(PATH)"`.
"""

import pickle
from pathlib import Path

import numpy as np

import specnn
from specnn import nn, optim

DTYPES = ["bool", "float16", "float32", "float64"]
DTYPES += [f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)]


class Doubled(nn.Module):
    def forward(self, weight):
        return 2 * weight


def add_one(module, inputs, output):
    return output + 1


def negate(module, inputs):
    return -inputs[0]


def _hooked():
    layer = nn.Linear(4, 3)
    layer.register_forward_hook(add_one)
    layer.register_forward_pre_hook(negate)
    return layer


def _parametrized():
    layer = nn.Linear(4, 3)
    nn.utils.parametrize.register_parametrization(layer, "weight", Doubled())
    return layer


def _labelled():
    tensor = specnn.ones(2, requires_grad=True)
    tensor.label, tensor.mode = "kept", "named like a method"
    return tensor


def _drawn_from():
    generator = specnn.Generator().manual_seed(3)
    specnn.rand(5, generator=generator)
    return generator


def _training(algorithm, **settings):
    model = nn.Linear(4, 3)
    optimizer = algorithm(model.parameters(), lr=0.1, **settings)
    training = {"model": model, "optimizer": optimizer}
    training["scheduler"] = optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
    _step(**training)
    return training


def _step(model, optimizer, scheduler):
    optimizer.zero_grad()
    model(_input()).square().sum().backward()
    optimizer.step()
    scheduler.step()
    return [model.state_dict(), scheduler.get_last_lr()]


def _input():
    return specnn.arange(8.0).view(2, 4) / 4


def _makers():
    grid = specnn.arange(12).view(3, 4)
    return {
        **{name: lambda name=name: grid.to(getattr(specnn, name)) for name in DTYPES},
        "views": lambda: [grid.t(), grid[1:, ::2], grid[0].expand(2, 4), grid[1, 1]],
        "attributes": _labelled,
        "parameters": lambda: [nn.Parameter(_input()), nn.Parameter(_input(), requires_grad=False)],
        "descriptions": lambda: [grid.shape, grid.device, specnn.channels_last, specnn.bfloat16, specnn.half],
        "functions": lambda: [specnn.tanh, specnn.sum, specnn.Tensor.add_, specnn.Tensor.view],
        "generator": _drawn_from,
        "return types": lambda: [grid.max(0), grid.aminmax()],
        "options": lambda: nn.Conv2dOptions(2, 3, 3),
        "packed": lambda: nn.utils.rnn.pack_sequence([_input()[:1], _input()], enforce_sorted=False),
        "sequential": lambda: nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.GELU(), nn.Softmax(1)),
        "recurrent": lambda: nn.LSTM(4, 3),
        "lazy": lambda: nn.Sequential(nn.LazyLinear(3), nn.LazyBatchNorm1d()),
        "containers": lambda: [
            nn.ModuleList([nn.Linear(4, 3)]),
            nn.ModuleDict({"first": nn.Linear(4, 3)}),
            nn.ParameterList([_input()]),
            nn.ParameterDict({"first": _input()}),
        ],
        "hooked": _hooked,
        "parametrized": lambda: _parametrized().parametrizations.weight,
        "weight norm": lambda: nn.utils.weight_norm(nn.Linear(4, 3)),
        "spectral norm": lambda: nn.utils.spectral_norm(nn.Linear(4, 3)),
        "sgd": lambda: _training(optim.SGD, momentum=0.9),
        "adamw": lambda: _training(optim.AdamW),
    }


def observed(value):
    """Return what a user can see of `value`, as a flat list of texts and arrays."""
    kind = type(value).__name__
    if isinstance(value, specnn.Tensor):
        own = {name: item for name, item in vars(value).items() if not name.startswith("_")}
        return [f"{kind} {value.dtype} {value.requires_grad} {own}", value.detach().numpy().copy()]
    if isinstance(value, specnn.Generator):
        return observed(specnn.rand(3, generator=value))
    if isinstance(value, nn.Module):
        specnn.manual_seed(0)
        if kind == "ParametrizationList":
            return observed([value(), value.state_dict()])
        output = None if kind.endswith(("List", "Dict")) else value(_input())
        return [kind, *observed([output, value.state_dict()])]
    if isinstance(value, dict):
        return observed(_step(**value) if "optimizer" in value else [*value.items()])
    if isinstance(value, list | tuple):
        return [kind, *(fact for item in value for fact in observed(item))]
    if isinstance(value, nn.Conv2dOptions):
        return [repr(nn.Conv2d(value))]
    if callable(value):
        return [value.__name__]
    return [np.array(value)] if isinstance(value, float) else [repr(value)]


def write(path):
    stored = {}
    for name, make in _makers().items():
        specnn.manual_seed(0)
        pickled = pickle.dumps(make())
        stored[name] = pickled, observed(pickle.loads(pickled))
    Path(path).write_bytes(pickle.dumps(stored))
