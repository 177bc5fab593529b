"""From a formula and the layout of its arrays to loops.

1. `loops` finds the fewest loop axes that describe the call.
2. `tasks` cuts the trees wherever a value has to be stored.
3. `phases` gathers tasks into loop nests, and nests into runs that work tile by tile.
4. `tiling` sizes the tiles and the buffers.

The steps in the middle do not see sizes, so one compiled kernel serves many shapes.
"""
