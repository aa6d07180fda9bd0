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
    module = {"Checked": "jupyter", "Result": "jupyter", "Probe": "results"}.get(name, "api")
    return getattr(import_module(f"verify.{module}"), name)
