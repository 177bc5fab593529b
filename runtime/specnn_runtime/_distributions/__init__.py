"""Probability distributions, their constraints and transforms, all in Tensor operations."""
