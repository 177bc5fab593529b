"""Every rewrite, in the order in which they are tried."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from specnn_runtime._freeze.graph import Call, Graph, Op
from specnn_runtime._freeze.rules import attention as attending
from specnn_runtime._freeze.rules import (
    copies,
    formulas,
    halves,
    images,
    indexing,
    layout,
    lifting,
    lines,
    norms,
    products,
)
from specnn_runtime._operators import compact
from specnn_runtime._operators.adaptive_pool import adaptive_avg_pool
from specnn_runtime._operators.attention import attention, self_attention
from specnn_runtime._operators.avg_pool import avg_pool
from specnn_runtime._operators.batch_norm import batch_norm_inference
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.convolution import convolution
from specnn_runtime._operators.embedding import embedding
from specnn_runtime._operators.formula.operator import FormulaOperator
from specnn_runtime._operators.interpolation import interpolate
from specnn_runtime._operators.layer_norm import layer_norm, rms_norm
from specnn_runtime._operators.matmul import linear, matmul
from specnn_runtime._operators.max_pool import max_pool
from specnn_runtime._operators.padding import pad
from specnn_runtime._operators.tensor import reductions
from specnn_runtime._operators.tensor.checks import check
from specnn_runtime._operators.tensor.copies import assign, convert, overwrite
from specnn_runtime._operators.tensor.indexing import gather, index, index_put, scatter
from specnn_runtime._operators.tensor.joining import cat, flip, stack, triangle
from specnn_runtime._operators.tensor.sorting import arg_extreme, arg_topk
from specnn_runtime._tensor.pointwise import PointwiseFunction


class Rule(NamedTuple):
    # The operators that it looks at, or their classes.
    pattern: tuple[Operator | Op | type, ...]
    replacement: Callable[[Call, Graph], Sequence[Call] | None]


ANY = (Operator, Op)
_FORWARD = Rule(ANY, copies.read_the_original)

# A pass goes through the calls in order, and tries its rules again on whatever a rule returns.
PASSES: tuple[tuple[Rule, ...], ...] = (
    # Say what can be said as copies, formulas and products.
    (
        Rule((convert, overwrite, assign, pad), copies.as_copy),
        Rule((stack,), copies.stack_as_cat),
        Rule((PointwiseFunction,), lifting.function),
        Rule((FormulaOperator,), lifting.formula),
        Rule((convert,), lifting.conversion),
        Rule((convert,), halves.conversion),
        Rule((reductions.sum, reductions.mean, reductions.amax, reductions.amin), lifting.reduction),
        Rule((reductions.sum, reductions.amax, reductions.amin), lines.integer_reduction),
        Rule((reductions.any, reductions.all), lines.truth),
        Rule((reductions.cumsum,), lines.running_sum),
        Rule((arg_extreme,), lines.extreme_position),
        Rule((arg_topk,), lines.top_positions),
        Rule((reductions.var,), lifting.variance),
        Rule((reductions.norm,), lifting.norm),
        Rule((reductions.logsumexp,), lifting.logsumexp),
        Rule((triangle,), lifting.triangle),
        Rule((flip,), images.flip_by_indexing),
        Rule((adaptive_avg_pool,), lifting.global_average),
        Rule((batch_norm_inference,), lifting.batch_norm),
        Rule((rms_norm,), lifting.rms_norm),
        Rule((cat,), lifting.halves),
        Rule((layer_norm, linear, compact.linear, matmul, convolution), copies.with_a_buffer_of_its_own),
        Rule((layer_norm,), norms.layer_norm),
        Rule((linear, matmul, convolution), products.with_fixed_weights),
        Rule((linear, matmul), halves.product),
        Rule((compact.linear,), products.with_compact_weights),
        Rule((Op.PRODUCT,), images.pad_in_the_convolution),
        Rule((embedding, compact.embedding, index, gather, index_put, scatter), lifting.long_indices),
        Rule((embedding, index, gather), indexing.take),
        Rule((index_put, scatter), indexing.put),
        Rule((check,), indexing.check_signs),
        Rule((self_attention,), attending.split_heads),
    ),
    # Lay values out. A call that prefers another layout adds a copy back, which its readers then skip.
    (
        _FORWARD,
        Rule((Op.PRODUCT,), layout.convolve_channels_last),
        Rule((interpolate,), images.repeat_pixels),
        Rule((max_pool, avg_pool), layout.pool_channels_last),
        Rule((Op.FORMULA, cat), layout.follow_the_inputs),
    ),
    # Give products what costs them nothing, before formulas grow around it.
    (
        Rule((Op.FORMULA,), products.fold_scale_and_shift),
        Rule((Op.FORMULA,), products.accumulate),
    ),
    # Fuse.
    (Rule((Op.FORMULA,), formulas.inline),),
    (
        Rule((matmul,), attending.from_products),
        Rule((attention,), attending.share_heads),
        Rule((Op.FORMULA,), products.as_epilogue),
        Rule((Op.LAYER_NORM,), norms.take_the_sum),
    ),
    (_FORWARD, Rule((Op.FORMULA,), layout.follow_the_inputs), Rule((Op.PRODUCT,), products.join_siblings)),
    # Copy whatever a kernel cannot read as it lies.
    (
        Rule((Op.FORMULA,), layout.follow_the_inputs),
        Rule((Op.FORMULA,), layout.walkable_operands),
        Rule((attention,), attending.readable_operands),
        Rule(ANY, layout.dense_operands),
    ),
    (Rule((Op.PRODUCT,), products.round_the_source),),
)


def rewrite(graph: Graph) -> None:
    for rules in PASSES:
        by_op: dict[Operator | Op, list[Rule]] = {}
        waiting = graph.calls[::-1]
        while waiting:
            call = waiting.pop()
            if call.op not in by_op:
                by_op[call.op] = [rule for rule in rules if _matches(call.op, rule)]
            for rule in by_op[call.op] if call in graph else ():
                if (new := rule.replacement(call, graph)) is not None:
                    graph.replace(call, new)
                    waiting += reversed(new)
                    break


def _matches(op: Operator | Op, rule: Rule) -> bool:
    return any(isinstance(op, kind) if isinstance(kind, type) else op is kind for kind in rule.pattern)
