"""Forward and backward passes over arrays, one family to a file."""
