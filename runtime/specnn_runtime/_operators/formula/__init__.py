"""Operators made from formulas."""
