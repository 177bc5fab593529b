"""The second target: `torch.nn.Module` classes over the same kernels."""
