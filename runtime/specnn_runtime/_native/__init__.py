"""The vector type, the kernel compiler with its cache, and the thread launcher."""
