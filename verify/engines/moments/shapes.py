"""Treating a number and a vector alike."""

from collections.abc import Sequence
from typing import Any

from gmpy2 import mpq

from verify.engines.trace import Scope
from verify.engines.values import Members
from verify.errors import Unsupported
from verify.graph.node import Value


def scalars(value: Any) -> tuple[Value, ...]:
    if isinstance(value, Members):
        raise Unsupported("a set is read outside its round")
    return value if type(value) is tuple else (value,)


def is_concrete(names: Sequence[str], scope: Scope) -> bool:
    """Whether these variables are all rational numbers."""
    return all(type(scope[name]) is mpq for name in names)
