"""`freeze(model)` does all that the model does, call after call, on a plan or with a warning."""

import copy
import inspect
import itertools
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import specnn
from specnn import nn
from specnn.nn import functional as F
from specnn_runtime._freeze import planner
from specnn_runtime._nn.global_hooks import MaybeHooked
from specnn_runtime._tensor.modes import state
from support.side_by_side import assert_close, normal
from support.unplannable import reads_a_numpy_alias, seeds, takes_a_gradient, works_in_a_thread
from support.wired import Wired

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
# Two traces, and two replays.
CALLS = 4


def inputs(*shape):
    return [specnn.tensor(normal(*shape) * factor) for factor in (1, -2, 3, -0.5)]


def counted(wiring, **parts):
    """Return a drop-in, and a list that grows whenever the model's Python runs."""
    runs = []

    def forward(m, *args, **keywords):
        runs.append(state.tracer is not None)
        return wiring(m, *args, **keywords)

    return specnn.freeze(Wired(forward, **parts).eval()), runs


class Classifier(nn.Module):
    labels = ("low", "high")

    def __init__(self):
        super().__init__()
        self.layer, self.settings = nn.Linear(3, 2), Settings()

    def forward(self, x, shift=0.0):
        return self.layer(x) * self.settings.gain + shift

    def classify(self, x):
        return self.labels[self(x).argmax().item()]


class Settings:
    gain = 1.0


class Cache:
    def __init__(self):
        self.rows, self.latest, self.unused = specnn.zeros(4, 3), None, "at first"
        self.place = specnn.tensor([0])


def test_it_passes_for_the_model():
    model = Classifier().eval()
    fast = specnn.freeze(model)
    assert isinstance(fast, Classifier) and isinstance(fast, specnn.FrozenModel)
    assert [*inspect.signature(fast.forward).parameters] == ["x", "shift"]
    assert [fast.classify(x) for x in inputs(3)] == [model.classify(x) for x in inputs(3)]
    assert "linear + mul + add" in str(fast)
    assert fast.state_dict().keys() == model.state_dict().keys()
    layers = specnn.freeze(nn.Sequential(nn.ReLU(), model).eval())
    assert (len(layers), type(layers[0]), len([*layers])) == (2, nn.ReLU, 2)


def test_the_model_runs_only_until_two_traces_agree():
    fast, runs = counted(lambda m, x: x + 1, unused=nn.Linear(2, 2, device="meta"))
    assert [fast(x).tolist() for x in inputs(3)] == [(x + 1).tolist() for x in inputs(3)]
    assert runs == [True, True]


def test_a_model_may_skip_a_shortcut_while_it_is_traced():
    fast, runs = counted(lambda m, x: x if not specnn.jit.is_tracing() and x.min() > 0 else x.abs())
    assert [fast(x).tolist() for x in inputs(3)] == [x.abs().tolist() for x in inputs(3)]
    assert runs == [True, False, True]


class Batch:
    def __init__(self, x):
        self.x, self._records = x, [iter(())]


def test_an_arguments_private_attribute_may_hold_anything():
    def wiring(m, batch):
        batch.doubled = 2 * batch.x
        return batch

    fast, runs = counted(wiring)
    for x in inputs(3):
        batch = Batch(x)
        records = batch._records
        assert fast(batch) is batch and batch._records is records and batch.doubled.equal(2 * x)
    assert runs == [True, True]


def forgiving(batch):
    try:
        return len(batch._records)
    except Exception:
        return 0


@pytest.mark.parametrize("use", [forgiving, lambda b: isinstance(b._records, list), lambda b: [b._records]])
def test_a_model_that_uses_such_an_attribute_runs_eagerly(use):
    fast, _ = counted(lambda m, batch: use(batch))
    with pytest.warns(UserWarning, match="'_records' holds an object"):
        for batch in map(Batch, inputs(3)):
            assert fast(batch) == use(batch)


def test_a_model_may_bypass_its_cache_while_it_is_traced():
    def wiring(m, x):
        if specnn.jit.is_tracing():
            m.cache.clear()
            return x + 1
        return x + m.cache.setdefault("one", 1)

    fast, runs = counted(wiring, cache={"one": 1})
    assert [fast(x).tolist() for x in inputs(3)] == [(x + 1).tolist() for x in inputs(3)]
    assert (len(runs), fast.cache) == (3, {"one": 1})


def test_other_shapes_are_planned_if_they_come_again_and_while_that_is_affordable(monkeypatch):
    monkeypatch.setattr(planner, "_FIRST_PLANS", 2)
    fast, runs = counted(lambda m, x: x + 1)
    for size in (2, 3, 3, 3, 3, 4, 4, 4):
        assert fast(specnn.zeros(size)).tolist() == [1] * size
    assert runs == [True, False, True, True, False, False, False]


def test_writes_reach_the_callers_tensors_lists_and_objects():
    def wiring(m, x, cache, log, notes):
        cache.rows[cache.place] = x
        cache.place += 1
        cache.latest = x + 1
        vars(cache).pop("unused", None)
        log[0], notes["sum"] = cache.latest, x.sum()
        return cache, cache.rows[1:], x

    fast, runs = counted(wiring)
    for x in inputs(3):
        cache, log, notes = Cache(), [None], {"kept": 1}
        rows, version = cache.rows, cache.rows._version
        same, view, given = fast(x, cache, log, notes)
        assert same is cache and cache.rows is rows and given is x and log[0] is cache.latest
        assert (rows[0].tolist(), cache.place.item()) == (x.tolist(), 1) and rows._version > version
        assert log[0].tolist() == (x + 1).tolist() and [*notes] == ["kept", "sum"]
        assert not hasattr(cache, "unused")
        view.fill_(7)
        assert rows[3].tolist() == [7] * 3
    assert len(runs) == 2


def test_results_share_memory_and_lie_as_the_models_do():
    fast, runs = counted(lambda m, x: ((y := x + 1), y[0], (x + 2).t()))
    for x in inputs(2, 3):
        whole, row, turned = fast(x)
        row.zero_()
        assert whole.tolist() == [[0] * 3, (x[1] + 1).tolist()]
        assert (turned.stride(), turned.tolist()) == ((1, 3), (x + 2).t().tolist())
    assert len(runs) == 2


def test_arguments_that_overlap_see_each_others_writes():
    fast, _ = counted(lambda m, left, right: left.add_(1) + right)
    for overlap in (1, 0, 0, 0, 1):
        given = specnn.zeros(4)
        assert fast(given[:2], given[2 - overlap : 4 - overlap]).tolist() == [1 + overlap, 1]
        assert given.tolist() == [1, 1, 0, 0]


def counts_calls(m, x):
    m.calls += 1
    return x * m.calls


def counts_in_a_tensor(m, x):
    return x * m.total.add_(1)


def draws_then_branches(m, x):
    m.calls += 1
    noise = specnn.rand(3) * m.calls
    return noise if x.sum() > 0 else -noise


@pytest.mark.parametrize(
    ("wiring", "reason"),
    [
        (lambda m, x: x if x.sum() > 0 else -x, r"test_drop_in.py:\d+ reads a tensor's values"),
        (counts_calls, "changes the model's attributes"),
        (counts_in_a_tensor, "changes a parameter or a buffer"),
        (lambda m, x: x * next(m.counter), "differs between two calls"),
        (takes_a_gradient, r"through grad\(\)"),
        (draws_then_branches, "reads a tensor's values"),
        (reads_a_numpy_alias, "memory that other code may hold"),
        (seeds, "seeds or sets"),
        (lambda m, x: x + specnn.jit.is_tracing(), "another result when"),
        (works_in_a_thread, "another thread"),
        (lambda m, x: F.one_hot((x.abs().max() > 2 * specnn.ones(1)).long()), "depend on|differs"),
    ],
)
def test_what_a_plan_cannot_follow_runs_eagerly_with_one_warning(wiring, reason):
    results = []
    with warnings.catch_warnings(record=True, action="always") as said:
        warnings.simplefilter("ignore", ResourceWarning)  # from collecting an earlier test's garbage
        for prepare in (lambda model: model, specnn.freeze):
            model = prepare(Wired(wiring, calls=0, total=specnn.zeros(1), counter=itertools.count(2)).eval())
            specnn.manual_seed(0)
            results.append([model(x).tolist() for x in inputs(3) + inputs(3)])
    assert results[0] == results[1]
    [warning] = said
    assert warning.filename == __file__
    assert re.search(f"freeze: .*({reason}).*run eagerly", str(warning.message))


def test_a_hook_that_collects_features_gets_them_at_every_call():
    features, model = [], nn.Sequential(nn.ReLU(), nn.Flatten(0)).eval()
    model[0].register_forward_hook(lambda module, args, output: features.append(output + 1))
    fast = specnn.freeze(model)
    with pytest.warns(UserWarning, match="kept after the call"):
        for x in inputs(3):
            fast(x)
    assert [feature.tolist() for feature in features] == [(x.relu() + 1).tolist() for x in inputs(3)]


def test_scratch_memory_and_attributes_that_keep_their_values_do_not_stop_planning():
    def wiring(m, x):
        m.grid, joined = (1000 * len(x), 0.5 * len(x)), x.new_empty(6)
        joined[:3], joined[3:] = x, x
        return joined

    fast, runs = counted(wiring, grid=(3000, 1.5))
    assert [fast(x).tolist() for x in inputs(3)] == [x.tolist() * 2 for x in inputs(3)]
    assert len(runs) == 2


def test_a_cache_that_the_model_fills_once_does_not_stop_planning():
    def wiring(m, x):
        if m.table is None:
            m.table = specnn.arange(3.0)
        return x + m.table

    fast, runs = counted(wiring, table=None)
    for x in inputs(3) * 2:
        assert fast(x).tolist() == (x + specnn.arange(3.0)).tolist()
    assert len(runs) == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.load_state_dict({"layer.weight": specnn.ones(2, 3)}, strict=False),
        lambda model: model.layer.weight.data.mul_(2),
        lambda model: setattr(model.layer.weight, "data", specnn.ones(2, 3)),
        lambda model: setattr(model, "layer", nn.Identity().eval()),
        lambda model: setattr(model.settings, "gain", 3.0),
        lambda model: model.layer.register_forward_hook(lambda module, args, output: output + 1),
    ],
)
def test_changes_to_the_drop_in_take_effect_and_leave_the_model_alone(change):
    model = Classifier().eval()
    fast, changed, x = specnn.freeze(model), copy.deepcopy(model), specnn.ones(5, 3)
    for _ in range(CALLS):
        assert_close(fast(x).numpy(), model(x).detach().numpy())
    change(fast)
    change(changed)
    for _ in range(CALLS):
        assert_close(fast(x).numpy(), changed(x).detach().numpy())
    assert model(x).tolist() != changed(x).tolist()


def test_a_hook_on_all_modules_takes_effect(monkeypatch):
    monkeypatch.setattr(MaybeHooked, "_hooked", False)  # so that later tests find it unset
    fast = specnn.freeze(nn.Sequential(nn.ReLU()).eval())
    assert [fast(specnn.ones(1)).item() for _ in range(CALLS)] == [1] * CALLS
    with nn.modules.module.register_module_forward_hook(lambda module, args, output: output + 1):
        assert [fast(specnn.ones(1)).item() for _ in range(CALLS)] == [3] * CALLS


def test_a_tensor_outside_the_model_may_change():
    outside = specnn.ones(3)
    fast, _ = counted(lambda m, x: x + outside)
    for value in (1, 1, 1, 5, 5, 5, 5):
        outside.fill_(value)
        assert fast(specnn.zeros(3)).tolist() == [value] * 3


def test_gradients_flow_when_they_are_asked_for():
    fast, x = specnn.freeze(nn.ReLU().eval()), specnn.ones(3, requires_grad=True)
    with pytest.warns(UserWarning, match="asked for gradients"):
        fast(x).sum().backward()
    assert x.grad.tolist() == [1] * 3


def test_arrays_go_to_layers_but_keep_their_own_methods():
    fast, runs = counted(lambda m, x: m.layer(x), layer=nn.ReLU())
    assert [fast(np.float32([-1, n])).tolist() for n in range(CALLS)] == [[0, n] for n in range(CALLS)]
    assert len(runs) == 2
    fast, _ = counted(lambda m, x: specnn.tensor(x.std()))
    with pytest.warns(UserWarning, match="NumPy array"):
        assert fast(np.float32([1, 3])).item() == 1


def test_the_models_own_errors_come_without_a_warning_and_spoil_nothing():
    fast, runs = counted(lambda m, at: m.table(at), table=nn.Embedding(4, 2))
    for _ in range(2):
        with pytest.raises(IndexError):
            fast(specnn.tensor([4]))
        for at in range(CALLS):
            assert fast(specnn.tensor([at])).tolist() == fast.table.weight[at : at + 1].tolist()
    assert sum(runs) == 3


def test_an_argument_that_cannot_be_described_runs_eagerly():
    fast, _ = counted(lambda m, x, numbers: x * next(numbers))
    with pytest.warns(UserWarning, match="got count"):
        assert fast(specnn.ones(1), itertools.count(3)).item() == 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, specnn.freeze, lambda f: pickle.loads(pickle.dumps(f))])
def test_it_is_copied_and_pickled_without_its_plans(duplicate):
    fast, x = specnn.freeze(Classifier().eval()), specnn.ones(5, 3)
    wanted = fast(x)
    assert b"_freeze" not in pickle.dumps(fast)
    twin = duplicate(fast)
    fast.layer.weight.data.zero_()
    for _ in range(CALLS):
        assert_close(twin(x).numpy(), wanted.numpy())
    assert "linear" in str(twin)


def test_threads_may_share_it():
    model = Classifier().eval()
    fast = specnn.freeze(model)

    def serve(client):
        for request in range(20):
            x = specnn.full((1 + request % 3, 3), float(client))
            assert_close(fast(x).numpy(), model(x).detach().numpy())

    with ThreadPoolExecutor(4) as pool:
        assert len([*pool.map(serve, range(4))]) == 4


def test_a_profile_changes_nothing():
    fast, given = counted(lambda m, x: x.add_(1))[0], specnn.zeros(3)
    assert [step.split(" = ")[1] for step, _ in fast.profile(given)] == ["add(%0[3])"]
    assert given.tolist() == [0] * 3


def test_a_change_that_the_model_makes_in_an_eager_call_takes_effect():
    def wiring(m, x):
        m.longest = max(m.longest, len(x))
        return x + m.longest

    fast, _ = counted(wiring, longest=2)
    sizes = [2] * CALLS + [5] + [2] * CALLS
    assert [fast(specnn.zeros(size))[0].item() for size in sizes] == [2] * CALLS + [5] * (CALLS + 1)


def test_it_may_be_part_of_another_model():
    model = nn.Sequential(specnn.freeze(Classifier().eval()), nn.ReLU()).eval()
    for _ in range(CALLS):
        model(specnn.ones(3))
    model.load_state_dict({"0.layer.weight": specnn.ones(2, 3), "0.layer.bias": specnn.zeros(2)})
    assert model(specnn.ones(3)).tolist() == specnn.freeze(model)(specnn.ones(3)).tolist() == [3, 3]


@pytest.mark.parametrize("with_examples", [False, True])
def test_large_arguments_are_read_and_written_where_they_lie(with_examples):
    def wiring(m, cache, doubled, row, at):
        cache.index_copy_(0, at, row)
        return m.layer(cache) * doubled + doubled.mul_(2)

    def arguments(call):
        return [*inputs(70, 70)[call : call + 2], inputs(1, 70)[call], specnn.tensor([call])]

    model = Wired(wiring, layer=nn.Linear(70, 70)).eval()
    with warnings.catch_warnings(action="ignore"):
        fast = specnn.freeze(model, *(arguments(0) if with_examples else ()))
    for call in (0, 1, 2, 0, 1):
        ours, theirs = arguments(call), arguments(call)
        assert_close(fast(*ours).numpy(), model(*theirs).detach().numpy())
        assert all(map(specnn.equal, ours, arguments(call) if with_examples else theirs))
    assert fast._planner.latest.borrowed == ([1] if with_examples else [0, 1])
    given = arguments(0)
    with pytest.raises(IndexError):
        fast(*given[:3], specnn.tensor([-1]))
    assert all(map(specnn.equal, given, arguments(0)))
