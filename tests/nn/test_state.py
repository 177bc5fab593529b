import numpy as np
import pytest

import specnn
from specnn import nn


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(specnn.zeros(2))
        self.register_buffer("num_batches_tracked", specnn.tensor(0))


def values(model):
    return [tensor.tolist() for tensor in model.state_dict().values()]


@pytest.fixture
def model():
    return nn.Sequential(Layer(), Layer())


@pytest.fixture
def state(model):
    return {name: tensor + 1 for name, tensor in model.state_dict().items()}


def test_loading_copies_into_the_same_tensors(model, state):
    weight = model[0].weight
    state["0.weight"] = np.array([2, 3], ">f2")
    assert repr(model.load_state_dict(state)) == "<All keys matched successfully>"
    state["1.weight"].zero_()
    assert model[0].weight is weight and weight.dtype == specnn.float32
    assert values(model) == [[2, 3], 1, [1, 1], 1]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: state.pop("1.weight"), "Missing key.*'1.weight'"),
        (lambda state: state.update({"1.bias": specnn.ones(1)}), "Unexpected key.*'1.bias'"),
        (lambda state: state.update({"1.weight.x": specnn.ones(1)}), "Unexpected key.*'1.weight.x'"),
        (lambda state: state.update({"1": specnn.ones(1)}), "Unexpected key.*'1'"),
        (lambda state: state.update({7: specnn.ones(1)}), "Unexpected key.*'7'"),
        (
            lambda state: state.update({"1.weight": specnn.ones(1)}),
            r"1.weight: size mismatch.*\(2,\).*\(1,\)",
        ),
        (lambda state: state.update({"1.weight": [1.0, 1.0]}), "1.weight: expected a Tensor.*got list"),
    ],
)
@pytest.mark.parametrize("assign", [False, True])
def test_a_failed_load_names_the_cause_and_changes_nothing(model, state, spoil, cause, assign):
    spoil(state)
    with pytest.raises(RuntimeError, match=cause):
        model.load_state_dict(state, assign=assign)
    assert values(model) == [[0, 0], 0, [0, 0], 0]


def test_lenient_loading_reports_keys_and_forgives_the_batch_counter(model):
    keys = model.load_state_dict({"0.weight": specnn.ones(2), "other": specnn.ones(1)}, strict=False)
    assert keys == (["1.weight"], ["other"])
    assert values(model) == [[1, 1], 0, [0, 0], 0]


def test_assign_adopts_memory_and_dtype_but_keeps_the_frozen_flag(model, state):
    memory = np.ones(2)
    model[0].requires_grad_(False)
    model.load_state_dict(state | {"0.weight": specnn.from_numpy(memory)}, assign=True)
    memory[0] = 5
    assert isinstance(model[0].weight, nn.Parameter) and model[0].weight.tolist() == [5, 1]
    assert [p.requires_grad for p in model.parameters()] == [False, True]


def test_a_read_only_target_is_found_before_anything_is_written(model, state):
    model[1].weight = nn.Parameter(specnn.from_numpy(np.frombuffer(bytes(8), np.float32)))
    with pytest.raises(RuntimeError, match=r"1\.weight.*read-only"):
        model.load_state_dict(state)
    assert model[0].weight.tolist() == [0, 0]


def test_backward_notices_a_load(model, state):
    loss = (model[0].weight * model[1].weight).sum()
    model.load_state_dict(state)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_extra_state_and_hooks():
    class Noted(Layer):
        def get_extra_state(self):
            return self.note

        def set_extra_state(self, state):
            self.note = state

    source, target = Noted(), Noted()
    source.note = "hello"
    source.register_state_dict_post_hook(lambda m, state, *_: state.update(old=state.pop("weight") + 1))
    target.register_load_state_dict_pre_hook(lambda m, state, *_: state.update(weight=state.pop("old")))
    target.register_load_state_dict_post_hook(lambda m, keys: keys.unexpected_keys.remove("stray"))
    target.load_state_dict(source.state_dict() | {"stray": 1})
    assert target.note == "hello" and target.weight.tolist() == [1, 1]
