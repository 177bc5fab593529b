"""The version of the spec format, which every spec states as `format`."""

FORMAT_VERSION = 1
