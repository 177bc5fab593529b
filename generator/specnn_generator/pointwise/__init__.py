"""Tensor functions from the entries under `pointwise`. Only specnn's own specs have them."""
