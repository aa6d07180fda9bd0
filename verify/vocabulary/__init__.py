"""The nouns of the language. Each is one file in one of the four folders, named as it is spelled."""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from verify.vocabulary import classes, functions, laws, sets
from verify.vocabulary.noun import Noun


def _scanned[T: Noun](folder: ModuleType, base: type[T]) -> Mapping[str, T]:
    found = {}
    for name in sorted(file.name for file in iter_modules(folder.__path__)):
        module = import_module(f"{folder.__name__}.{name}")
        types = [item for item in vars(module).values() if isinstance(item, type) and issubclass(item, base)]
        (own,) = [item for item in types if item.__module__ == module.__name__]
        found[name] = own(name)
    return frozendict(found)


FUNCTIONS = _scanned(functions, functions.Builtin)
LAWS = _scanned(laws, laws.Law)
CLASSES = _scanned(classes, classes.Property)
SETS = _scanned(sets, sets.ConvexSet)
NOUNS: Mapping[str, Noun] = frozendict({**FUNCTIONS, **LAWS, **CLASSES, **SETS})

UNARY = frozendict({name: f for name, f in FUNCTIONS.items() if isinstance(f, functions.Unary)})
ORACLES = frozenset(name for name, law in LAWS.items() if law.is_oracle)
MINIMISERS = frozenset(name for name, noun in CLASSES.items() if noun.names_minimiser)
FLOORS = frozenset(name for name, noun in CLASSES.items() if noun.names_floor)
