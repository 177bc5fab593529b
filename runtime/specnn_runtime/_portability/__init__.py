"""What scripts written for torch say about compilers, GPUs and tests, and its meaning on an eager CPU."""
