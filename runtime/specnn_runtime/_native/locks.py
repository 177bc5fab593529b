"""Locks that survive a fork."""

import os
from typing import Any


def hold_across_forks(lock: Any) -> None:
    """Make a fork wait for `lock`. The child would otherwise inherit it held by a thread that is gone."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
