"""Keys that stand for one object, and not for its equals."""

from collections.abc import Hashable
from types import MethodType


def identity(thing: object) -> Hashable:
    """Unlike `id`, it keeps the object alive, so a later one at the same address never inherits its entry."""
    # A bound method is hashed and compared by the identity of its object, and in C.
    return MethodType(id, thing)
