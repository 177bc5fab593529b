"""The operators behind Tensor's methods. NumPy does whatever is not hot."""
