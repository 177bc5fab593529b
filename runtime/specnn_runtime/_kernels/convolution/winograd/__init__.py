"""Winograd's F(4x4, 3x3): a 3x3 convolution of stride 1 in a quarter of the multiplications.

Each 6x6 patch of the input is taken to its values at 36 points, multiplied there by the filters' values, as
36 matrix products over the channels, and interpolated back to 4x4 outputs. The transforms run with channels
in the lanes, so a strip of the image is transposed on its way in and out, in the L1 cache.
"""
