"""Products with weights that are stored in 8 or 16 bits, and of a few rows with any packed weights."""
