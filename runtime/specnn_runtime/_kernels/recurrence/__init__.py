"""The time loops of recurrent layers, on the matrix engine."""
