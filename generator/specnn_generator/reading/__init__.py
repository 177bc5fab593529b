"""From files to validated data that remembers where it was written."""
