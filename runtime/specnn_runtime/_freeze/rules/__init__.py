"""Rewrite rules. Each looks at one call, and returns the calls that replace it, or None if it does not apply.

`table.py` lists them all. A rule may rely on this: every formula, product and layer norm writes the whole
of a buffer that nothing else writes.
"""
