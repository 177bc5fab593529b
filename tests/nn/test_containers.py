from collections import OrderedDict

import pytest
import torch

import specnn


def numbered(lib):
    class Digit(lib.nn.Module):
        def __init__(self, digit):
            super().__init__()
            self.digit = digit

        def forward(self, x):
            return 10 * x + self.digit

        def extra_repr(self):
            return str(self.digit)

    return Digit


def outcome(action, *args):
    try:
        return repr(action(*args))
    except Exception as error:
        return type(error)


SEQUENCE_EDITS = [
    lambda s, new: (s[0], s[-1], s[1:], s[::2], len(s), list(s)),
    lambda s, new: s[4],
    lambda s, new: s.__setitem__(-2, new),
    lambda s, new: s.__delitem__(1),
    lambda s, new: s.__delitem__(slice(1, 3)),
    lambda s, new: s.append(new).extend([new, new]),
    lambda s, new: s.append(3),
    lambda s, new: len([s.insert(1, new), s.insert(len(s), new)]),
    lambda s, new: s.pop(-1),
    lambda s, new: s + s,
    lambda s, new: s * 2,
    lambda s, new: s(0),
]


@pytest.mark.parametrize("edit", SEQUENCE_EDITS)
@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_sequences_behave_as_in_torch(kind, edit):
    def observe(lib):
        digit = numbered(lib)
        members = [digit(n) for n in (1, 2, 2, 3)]
        sequence = lib.nn.Sequential(*members) if kind == "Sequential" else lib.nn.ModuleList(members)
        return outcome(edit, sequence, digit(9)), repr(sequence)

    assert observe(specnn) == observe(torch)


def test_sequential_keeps_names_and_appending_to_a_slice_loses_nothing():
    digit = numbered(specnn)
    named = specnn.nn.Sequential(OrderedDict(first=digit(1), name=digit(2)))
    assert named.name is named[1] is named[1:].name and named.clone()(0) == 12
    assert specnn.nn.Sequential(digit(1), digit(2))[1:].append(digit(3))(0) == 23


DICTIONARY_EDITS = [
    lambda d, new: (list(d), list(d.keys()), len(d), "a" in d, "z" in d, d["a"] is d.a),
    lambda d, new: [key for key, value in d.items() if any(value is other for other in d.values())],
    lambda d, new: d["z"],
    lambda d, new: d.__setitem__("c", new),
    lambda d, new: d.__setitem__("keys", new),
    lambda d, new: d.__delitem__("a"),
    lambda d, new: d.pop("b") is None,
    lambda d, new: d.update([("z", new), ("a", new)]),
    lambda d, new: d.update([("z", new, new)]),
    lambda d, new: d.update(3),
    lambda d, new: d.clear(),
]


@pytest.mark.parametrize("edit", DICTIONARY_EDITS)
@pytest.mark.parametrize("kind", ["ModuleDict", "ParameterDict"])
def test_dictionaries_behave_as_in_torch(kind, edit):
    def observe(lib):
        make = numbered(lib) if kind == "ModuleDict" else lambda n: lib.ones(n, 2)
        entries = getattr(lib.nn, kind)({"b": make(1), "a": make(2)})
        result = outcome(edit, entries, make(3))
        if isinstance(result, type):
            return result
        return result, list(entries), list(entries.state_dict())

    assert observe(specnn) == observe(torch)


def test_parameter_list_behaves_as_in_torch():
    def observe(lib):
        values = lib.nn.ParameterList([lib.ones(2, 3), "text"])
        values += [lib.nn.Parameter(lib.ones(1), requires_grad=False)]
        values[0] = lib.ones(4, 1)
        flags = [(name, p.requires_grad) for name, p in values.named_parameters()]
        text = repr(values).replace(lib.__name__, "lib")
        return flags, text, len(values[1:]), values[-2], outcome(values.__getitem__, 3)

    assert observe(specnn) == observe(torch)
