"""The matrix engine: one register tile, and the loops that feed it for each kind of product."""
