"""The parts of `architectures.py`. Those that import torch run in a worker, which has chosen its library."""
