"""The version of the encoding that `save` writes. `load` reads this one and every earlier one."""

FORMAT_VERSION = 1
