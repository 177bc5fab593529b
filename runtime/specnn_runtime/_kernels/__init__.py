"""Compiled loops over arrays. They trust their arguments: operators check first."""
