"""The private parts of torch's Module that packages rely on, and pickles from before we had them."""

import copy
import gc
import pickle
import weakref
from pathlib import Path

import pytest
import torch

import specnn
from specnn import nn
from specnn.nn.modules import module as module_api


def tables_of_hooks(lib):
    layer, seen = lib.nn.ReLU(), []
    before = len(layer._forward_hooks), len(layer._backward_hooks), len(layer._state_dict_hooks)
    handle = layer.register_forward_hook(print, with_kwargs=True)
    stored = layer._forward_hooks[handle.id], handle.id in layer._forward_hooks_with_kwargs
    layer._forward_hooks = type(layer._forward_hooks)()
    other = lib.nn.ReLU()
    other._forward_pre_hooks["mine"] = lambda module, args: seen.append("by hand")
    other(layer(lib.ones(1)))
    return before, stored, seen


def non_persistent_buffers(lib):
    layer = lib.nn.Module()
    layer.register_buffer("a", lib.ones(1), persistent=False)
    layer.b, layer.c = lib.nn.Buffer(lib.ones(1), persistent=False), lib.nn.Buffer(lib.ones(1))
    layer.a = lib.zeros(1)
    layer._non_persistent_buffers_set.add("c")
    layer._non_persistent_buffers_set.remove("b")
    return layer._non_persistent_buffers_set, list(layer.state_dict())


def delegating_wrapper(lib):
    class Wrapper(lib.nn.Module):
        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(self.__dict__["_modules"]["inner"], name)

        def _call_impl(self, x):
            return x + 1

    wrapper = Wrapper()
    wrapper.inner = lib.nn.Linear(2, 3)
    return wrapper.out_features, hasattr(wrapper, "absent"), wrapper(1), list(wrapper._modules.copy())


def copied_by_attributes(lib):
    old = lib.nn.Sequential(lib.nn.ReLU(), lib.nn.Tanh())
    new = object.__new__(type(old))
    new.__dict__.update(old.__dict__)
    new._modules = {}
    new.add_module("only", lib.nn.Sigmoid())
    return repr(old), repr(new)


def older_state_hooks(lib):
    layer = lib.nn.Linear(1, 1, bias=False)
    layer._register_state_dict_hook(lambda module, state, *_: {"old": lib.full((1, 1), 3.0)})
    layer._register_load_state_dict_pre_hook(lambda state, *_: state.update(weight=state.pop("old")))
    layer.load_state_dict(layer.state_dict())
    return layer.weight.item()


def loading_by_hand(lib):
    layer, missing = lib.nn.Linear(1, 1), []
    layer._load_from_state_dict({"a.bias": lib.ones(1)}, "a.", {}, True, missing, [], [])
    return layer.bias.item(), missing


def doubling(lib):
    class Doubling(lib.nn.Linear):
        _version = 7

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            super()._load_from_state_dict(state, prefix, metadata, *rest)
            self.seen = metadata.get("version"), (self.bias * 2).tolist()

    return lib.nn.Sequential(Doubling(1, 1))


def override_sees_version_and_values(lib):
    model = doubling(lib)
    state = model.state_dict()
    state["0.bias"] = lib.ones(1)
    model.load_state_dict(state)
    return model[0].seen


def global_hooks(lib):
    api, seen = module_api if lib is specnn else torch.nn.modules.module, []
    with api.register_module_buffer_registration_hook(lambda module, name, value: value + 1):
        model = lib.nn.Sequential(lib.nn.ReLU())
        model.register_buffer("count", lib.zeros(1))
    model.register_forward_hook(lambda module, args, output: output * 10)
    with (
        api.register_module_forward_pre_hook(lambda module, args: seen.append(type(module).__name__)),
        api.register_module_forward_hook(lambda module, args, output: output + 1),
    ):
        seen.append(model(lib.ones(1)).item())
    return seen, model(lib.ones(1)).item(), model.count.item()


def members_of_any_kind(lib):
    model = lib.nn.Sequential(lib.nn.Linear(2, 3))
    return list(model._named_members(lambda module: [("width", getattr(module, "in_features", None))], "net"))


@pytest.mark.parametrize(
    "observe",
    [
        tables_of_hooks,
        non_persistent_buffers,
        delegating_wrapper,
        copied_by_attributes,
        older_state_hooks,
        loading_by_hand,
        override_sees_version_and_values,
        global_hooks,
        members_of_any_kind,
    ],
)
def test_it_is_as_in_torch(observe, monkeypatch):
    monkeypatch.setattr("specnn_runtime._nn.global_hooks.MaybeHooked._hooked", False)
    assert observe(specnn) == observe(torch)


def test_a_failed_load_takes_back_what_an_override_wrote():
    model = doubling(specnn)
    before = model[0].bias.item()
    with pytest.raises(RuntimeError, match="Missing"):
        model.load_state_dict({"0.bias": specnn.ones(1) * 5})
    assert model[0].bias.item() == before


def test_a_module_s_tensors_are_freed_without_the_garbage_collector():
    gc.disable()
    try:
        weight = weakref.ref(copy.deepcopy(nn.Linear(2, 2)).weight)
        assert weight() is None
    finally:
        gc.enable()


def test_a_released_pickle_keeps_its_hooks_handles_and_unsaved_buffers():
    model = pickle.loads((Path(__file__).parents[1] / "fixtures/hooked_module_v1.pickle").read_bytes())
    model = pickle.loads(pickle.dumps(model))
    assert "scratch" not in model.state_dict() and "1.running_mean" in model.state_dict()
    assert list(model[1]._state_dict_pre_hooks.values()) == [slice]
    assert isinstance(model[1](specnn.ones(2, 4)), slice)
    model.handle.remove()
    model[0].weight_g.data.zero_()
    assert model(specnn.ones(2, 3)).shape == (2, 2) and not model[0].weight.any()
    assert "weight" in nn.utils.remove_weight_norm(model[0]).state_dict()
