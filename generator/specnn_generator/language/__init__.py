"""The subset of Python that specs hold, checked and translated into source text."""
