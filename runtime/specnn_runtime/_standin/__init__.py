"""Standing in for torch: the import machinery, and what torch has that specnn itself has no use for."""
