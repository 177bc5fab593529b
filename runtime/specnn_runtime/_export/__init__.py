"""Exporting a model: its plans and their kernels as a shared library, with bindings for C and Python."""
