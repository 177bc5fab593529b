"""This is not PyTorch: it is specnn, standing in for it."""

from specnn._torch import NAMESPACES as _NAMESPACES
from specnn_runtime._standin.namespaces import install as _install

_install(_NAMESPACES)
