"""Products with weights that were packed ahead of time: Linear layers and channels-last convolutions."""
