"""Saving and loading tensors, alone or nested in plain Python values."""

from specnn_runtime._checkpoint.files import load, save

__all__ = ["load", "save"]
