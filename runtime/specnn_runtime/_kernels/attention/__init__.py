"""Attention in blocks on the matrix engine, so that the full matrix of scores never exists."""
