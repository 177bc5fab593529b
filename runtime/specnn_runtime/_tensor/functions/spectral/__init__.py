"""Fourier transforms, the short-time transform, and windows."""
