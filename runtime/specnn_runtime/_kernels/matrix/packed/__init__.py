"""Products with weights that were packed ahead of time: Linear layers, and convolutions with channels last."""
