import copy
import gc
import io
import pickle
import weakref

import pytest
import torch

import specnn
from specnn import nn

LIBTORCH_NAMES = ["name", "options", "reset", "load", "save", "clone", "cast", "pretty_print", "is_training"]


def tree(lib):
    """A module with a shared child, a tied parameter, and members that are switched off."""
    root, leaf, branch = (lib.nn.Module() for _ in range(3))
    leaf.weight = lib.nn.Parameter(lib.ones(2))
    leaf.register_parameter("bias", None)
    leaf.register_buffer("count", lib.tensor(3))
    leaf.register_buffer("mean", lib.zeros(2))
    leaf.register_buffer("cache", lib.zeros(1), persistent=False)
    branch.kept, branch.scratch = lib.nn.Buffer(lib.ones(1)), lib.nn.Buffer(lib.ones(1), persistent=False)
    branch.tied, branch.own, branch.again = leaf.weight, lib.nn.Parameter(lib.zeros(1)), leaf
    root.a, root.b, root.c = leaf, branch, lib.nn.Sequential(lib.nn.Module())
    root.add_module("absent", None)
    return root


def names(pairs):
    return [name for name, _ in pairs]


@pytest.mark.parametrize("method", ["named_modules", "named_parameters", "named_buffers"])
@pytest.mark.parametrize("arguments", [{}, {"prefix": "net"}, {"remove_duplicate": False}])
def test_members_are_listed_as_in_torch(method, arguments):
    ours, theirs = (names(getattr(tree(lib), method)(**arguments)) for lib in (specnn, torch))
    assert ours == theirs


def test_state_keys_repr_and_apply_order_match_torch():
    def observe(lib):
        model, order = tree(lib), []
        paths = {module: path for path, module in model.named_modules()}
        model.apply(lambda module: order.append(paths[module]))
        return list(model.state_dict()), repr(model), order, names(model.named_children())

    assert observe(specnn) == observe(torch)


MISUSES = {
    "dotted parameter": lambda lib, m: m.register_parameter("x.y", None),
    "empty buffer name": lambda lib, m: m.register_buffer("", None),
    "dotted child": lambda lib, m: m.register_module("x.y", lib.nn.Module()),
    "name not text": lambda lib, m: m.add_module(3, lib.nn.Module()),
    "name of another kind": lambda lib, m: m.a.register_buffer("weight", lib.ones(1)),
    "name of a method": lambda lib, m: m.register_buffer("train", lib.ones(1)),
    "plain tensor registered": lambda lib, m: m.register_parameter("x", lib.ones(1)),
    "plain tensor assigned": lambda lib, m: setattr(m.a, "weight", lib.ones(2)),
    "number as buffer": lambda lib, m: setattr(m.a, "mean", 3),
    "function as child": lambda lib, m: setattr(m, "a", len),
    "before init": lambda lib, m: setattr(lib.nn.Module.__new__(lib.nn.Module), "a", m),
    "no forward": lambda lib, m: m(1),
    "unknown attribute": lambda lib, m: delattr(m, "x"),
    "unknown submodule": lambda lib, m: m.get_submodule("a.weight"),
    "unknown parameter": lambda lib, m: m.get_parameter("a.mean"),
    "unknown buffer": lambda lib, m: m.get_buffer("a.weight"),
    "strict set_submodule": lambda lib, m: m.set_submodule("a.x", m, strict=True),
    "integer dtype": lambda lib, m: m.to(lib.int32),
    "boolean dtype": lambda lib, m: m.to(lib.bool),
    "mode not a bool": lambda lib, m: m.train("yes"),
    "state not a mapping": lambda lib, m: m.load_state_dict([]),
}


@pytest.mark.parametrize("misuse", MISUSES.values(), ids=MISUSES)
def test_misuse_raises_what_torch_raises(misuse):
    with pytest.raises(Exception) as expected:
        misuse(torch, tree(torch))
    with pytest.raises(expected.type):
        misuse(specnn, tree(specnn))


def test_reassigning_keeps_the_order_and_may_change_the_kind():
    def observe(lib):
        model = tree(lib)
        model.a.mean = lib.nn.Parameter(lib.ones(1))
        model.a.weight = lib.nn.Parameter(lib.ones(3))
        model.a.cache = lib.ones(4)
        model.b.own = None
        model.a = model.a
        model._modules["d"] = model.b
        del model.c
        return list(model.state_dict()), model.d is model.b, hasattr(model, "c")

    assert observe(specnn) == observe(torch)


@pytest.mark.parametrize("name", LIBTORCH_NAMES)
def test_a_users_member_wins_over_a_libtorch_method(name):
    plain, parent, holder = nn.Module(), nn.Module(), nn.Module()
    setattr(plain, name, "mine")
    parent.add_module(name, plain)
    holder.register_buffer(name, specnn.ones(1))
    model = pickle.loads(pickle.dumps(nn.Sequential(parent, holder))).clone()
    model.pretty_print(io.StringIO())
    model.load_state_dict(model.state_dict())
    assert getattr(getattr(model[0], name), name) == "mine"
    assert list(model.state_dict()) == [f"1.{name}"]


def test_libtorch_ways_to_walk_and_edit():
    model, visited, new = tree(specnn), [], nn.Module()
    model.named_apply(lambda path, _: visited.append(path), "net")
    assert visited == ["net", "net.a", "net.b", "net.c", "net.c.0"]
    assert names(model.named_modules(prefix="net", include_self=False)) == visited[1:]
    assert model not in list(model.modules(include_self=False))
    assert model.replace_module("a", new) is new is model.get_submodule("a")
    model.unregister_module("b")
    assert names(model.named_children()) == ["a", "c"]
    model.register_parameter("frozen", nn.Parameter(specnn.ones(1)), requires_grad=False)
    assert not model.frozen.requires_grad
    for misuse in (lambda: model.unregister_module("x"), lambda: model.replace_module("x", new)):
        with pytest.raises(AttributeError, match="no submodule 'x'"):
            misuse()
    assert nn.Sequential.cast(model.c.as_module()) is model.c
    with pytest.raises(TypeError, match="expected a Sequential, got Module"):
        nn.Sequential.cast(model)


def test_names_and_pretty_print(capsys):
    class Mine(nn.Sequential):
        pass

    model = nn.Module()
    model.a = nn.ModuleList([nn.Sequential(), Mine(nn.Module())])
    assert [m.name() for m in (model, model.a, Mine())] == [
        "torch::nn::Module",
        "torch::nn::ModuleListImpl",
        "Mine",
    ]
    model.pretty_print()
    assert capsys.readouterr().out == (
        "torch::nn::Module(\n  (a): torch::nn::ModuleList(\n    (0): torch::nn::Sequential\n"
        "    (1): Mine(\n      (0): torch::nn::Module\n    )\n  )\n)"
    )


@pytest.mark.parametrize(
    "duplicate", [nn.Module.clone, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_copies_keep_ties_flags_and_mode(duplicate):
    model = tree(specnn).eval()
    model.b.own.requires_grad_(False)
    model.a.weight.sum().backward()
    twin = duplicate(model)
    model.a.weight.detach().zero_()
    assert twin.b.tied is twin.a.weight and twin.b.again is twin.a
    assert twin.a.weight.tolist() == [1, 1] and twin.a.weight.grad is None
    assert not twin.b.own.requires_grad and not twin.a.is_training()
    assert list(twin.state_dict()) == list(model.state_dict())


def test_pickles_name_only_public_classes():
    assert b"specnn_runtime" not in pickle.dumps(tree(specnn))


def test_a_shallow_copy_gains_members_on_its_own():
    model = tree(specnn)
    twin = copy.copy(model)
    twin.extra = nn.Module()
    assert twin.a is model.a and names(model.named_children()) == ["a", "b", "c"]


def test_to_converts_floats_and_gradients_and_keeps_parameter_objects():
    model = tree(specnn)
    weight = model.a.weight
    weight.sum().backward()
    assert model.to("cpu").to(device="cpu", dtype=specnn.float64) is model
    assert model.a.weight is weight
    assert {weight.dtype, weight.grad.dtype, model.a.mean.dtype} == {specnn.float64}
    assert model.a.count.dtype == specnn.int64
    assert model.float().a.weight.dtype == specnn.float32
    with pytest.raises(RuntimeError, match="CPU"):
        model.cuda()
    assert model.half().a.weight.grad.dtype == specnn.float16
    assert model.bfloat16().a.mean.dtype == specnn.bfloat16
    with pytest.raises(TypeError, match="floating-point or complex"):
        model.to(specnn.int32)


def test_zero_grad():
    model = tree(specnn)
    model.a.weight.sum().backward()
    model.zero_grad(set_to_none=False)
    assert model.a.weight.grad.tolist() == [0, 0]
    model.zero_grad()
    assert model.a.weight.grad is None


def test_memory_is_freed_without_the_cycle_collector():
    gc.disable()
    try:
        model = tree(specnn)
        model.a.register_forward_hook(print)
        model.load_state_dict(model.state_dict())
        watched = [weakref.ref(model), weakref.ref(model.a.weight)]
        del model
        assert [reference() for reference in watched] == [None, None]
    finally:
        gc.enable()
