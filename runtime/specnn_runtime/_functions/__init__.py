"""Typed functions over Tensors, which specs name where the control flow is intricate."""
