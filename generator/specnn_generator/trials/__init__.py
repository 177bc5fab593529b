"""Runs the examples of specs, for `specnn test` and `specnn bench`. This imports the runtime."""
