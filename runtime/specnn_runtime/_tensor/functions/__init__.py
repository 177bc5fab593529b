"""Functions of tensors. `Tensor` lists them as its methods, and `specnn` exports them."""
