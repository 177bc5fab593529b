"""The name with which dtypes, sizes and layouts print. Programs written for torch parse that text."""

library = "specnn"
