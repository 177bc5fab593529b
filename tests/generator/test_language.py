"""Translating and laying out code keeps its meaning."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specnn_generator.language.scope import Scope
from specnn_generator.language.source import snake_case
from specnn_generator.problems import Position
from specnn_generator.reading.document import Text, located
from specnn_generator.writing import layout

BINARY = ["+", "-", "*", "&", "|", "<", "==", "and", "or"]
EXPRESSIONS = st.recursive(
    st.sampled_from(["a_long_name_for_x", "y", "dims", "0", "3", "len('a, (b if c')"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(BINARY), inner),
        st.builds("({}{})".format, st.sampled_from(["-", "not "]), inner),
        st.builds("({} ** 2)".format, inner),
        st.builds("({} if {} else {})".format, inner, inner, inner),
        st.builds("max({}, *({},))".format, inner, inner),
        st.builds("sum({} for i, j in [(1, 2)] if {})".format, inner, inner),
        st.builds("({}, {})[1]".format, inner, inner),
    ),
    max_leaves=10,
)


def scope(**names):
    return Scope(None, {"dims": 2}, names)


def text(content):
    return located(Text, content, Position("spec.yaml"))


@settings(max_examples=300)
@given(EXPRESSIONS, st.integers(-2, 2), st.integers(-2, 2))
def test_translation_keeps_the_value_and_layout_keeps_the_tree(source, x, y):
    names = {"a_long_name_for_x": x, "y": y}
    translated = scope(**{name: name for name in names}).expression(text(source)).text
    assert eval(translated, dict(names)) == eval(source, {**names, "dims": 2})
    statement = f"value = {translated}"
    laid_out = ast.parse("if 1:\n" + layout.code(statement, 20)).body[0].body[0]
    assert ast.dump(laid_out) == ast.dump(ast.parse(statement).body[0])


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("(0,) * dims", "(0, 0)"),
        ("eps if dims == 2 else missing", "self.eps"),
        ("dims > 1 and eps", "self.eps"),
        ("eps < 1 and dims == 2", "self.eps < 1"),
        ("eps or dims == 2", "self.eps or True"),
        ("not eps is None", "self.eps is not None"),
        ("not eps < 1", "not self.eps < 1"),
        ("(-1) ** eps", "(-1) ** self.eps"),
        ("9 ** 9 ** 9", "9 ** 387420489"),
        ("[0] * 10 ** 12", "[0] * 1000000000000"),
        ("[eps for eps in range(eps)]", "[eps for eps in range(self.eps)]"),
    ],
)
def test_constants_are_folded_unless_that_would_be_slow(source, expected):
    assert scope(eps="self.eps").expression(text(source)).text == expected


def test_a_block_never_assigns_to_the_module():
    block = "if dims == 1:\n  eps = 1\nelif p:\n  eps = 2\nelif eps:\n  eps += 3\np = p * 2\n"
    assert scope(eps="self.eps", p="self.p").block(text(block)) == [
        "eps = self.eps",
        "if self.p:",
        "    eps = 2",
        "elif eps:",
        "    eps += 3",
        "p = self.p * 2",
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("LocalResponseNorm", "local_response_norm"),
        ("AvgPool2d", "avg_pool2d"),
        ("L1Loss", "l1_loss"),
        ("MSELoss", "mse_loss"),
        ("GELU", "gelu"),
        ("SiLU", "silu"),
    ],
)
def test_default_functional_names(name, expected):
    assert snake_case(name) == expected
