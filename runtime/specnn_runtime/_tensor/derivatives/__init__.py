"""What the built-in operators need for gradients of higher order: derivative rules, and definitions.

An operator that is declared `linear` needs neither. A definition is also its tuned kernel's oracle in tests.
"""

from specnn_runtime._tensor.derivatives import (
    attention,
    layers,
    layout,
    normalization,
    products,
    recurrence,
    reductions,
)

__all__ = [
    "attention",
    "layers",
    "layout",
    "normalization",
    "products",
    "recurrence",
    "reductions",
]
