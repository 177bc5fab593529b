"""`torch.__version__`, a string that compares as a version."""

import operator
import re
from collections.abc import Callable
from typing import Any

from specnn_runtime._standin.activation import VERSION


def _release(version: object) -> tuple[int, ...] | None:
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    found = re.match(r"\d+(\.\d+)*", text)
    return found and (*map(int, found[0].split(".")), 0, 0)[:3]


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[str, object], bool]:
    def method(self: str, other: object) -> bool:
        mine, theirs = _release(self), _release(other)
        if mine is None or theirs is None:
            return compare(str(self), other)
        # Of two versions with one release, that with a local part, such as +cpu, is the later.
        return compare((mine, self.partition("+")[2]), (theirs, str(other).partition("+")[2]))

    return method


class TorchVersion(str):
    """Compares with strings and tuples by number, so that 2.13 comes after 2.4."""

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


__version__ = TorchVersion(VERSION)
