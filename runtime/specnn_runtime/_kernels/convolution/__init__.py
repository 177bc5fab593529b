"""Convolution on the matrix engine, channels first throughout and without a full-size im2col buffer."""
