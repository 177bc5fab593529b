"""From validated data to the frozen model."""
