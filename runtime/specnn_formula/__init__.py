"""The formula compiler's front half: text -> tree -> derivatives -> loop schedule.

It needs no Numba, so the generator can use it. The runtime turns a schedule into a vector kernel.
"""
