"""The installed version, which `specnn.__version__` reads on first use."""

from importlib import metadata

__version__ = metadata.version("specnn")
