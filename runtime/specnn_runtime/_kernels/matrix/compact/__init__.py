"""Products with weights that are stored in 8 or 16 bits, and never exist in float32."""
