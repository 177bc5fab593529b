"""Turns specs into modules: read, validate, build a frozen model, render, then write or compare."""
