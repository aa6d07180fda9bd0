"""Check convergence theorems of stochastic and federated optimisation."""

from importlib import import_module
from typing import TYPE_CHECKING

from verify.errors import InputError, Undecided

if TYPE_CHECKING:
    from verify.api import Theorem, load, parse
    from verify.results import Checked, Probe, Result

__version__ = "0.1.0"
__all__ = ["Checked", "InputError", "Probe", "Result", "Theorem", "Undecided", "load", "parse"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that `verify --help` is quick.
    if name not in __all__:
        raise AttributeError(f"module 'verify' has no attribute {name!r}")
    return getattr(
        import_module("verify.results" if name in ("Checked", "Probe", "Result") else "verify.api"), name
    )
