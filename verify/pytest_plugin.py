"""`pytest --thm` collects `.thm` files, with one test for each claim.

pytest loads it on every run, also beside a user's own `verify.py`. So it is installed as the top-level module
`pytest_boundcheck`, and imports nothing of this package until a file is collected.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from verify.api import Theorem


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("boundcheck")
    group.addoption("--thm", action="store_true", help="Check the claims of .thm files.")
    group.addoption(
        "--thm-strict", action="store_true", help="As --thm, and an open claim with no `expect` fails."
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    wanted = parent.config.getoption("thm") or parent.config.getoption("thm_strict")
    return (
        StatementFile.from_parent(parent, path=file_path) if wanted and file_path.suffix == ".thm" else None
    )


class StatementFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        found = find_spec("verify")
        if found and found.origin and not Path(found.origin).with_name("pytest_plugin.py").exists():
            raise self.CollectError(f"{found.origin} hides boundcheck's package `verify`; rename it")
        from verify import InputError, api, targets

        try:
            for theorem in api.theorems(targets.Target(self.path.stem, {self.path.stem: self.path}, True)):
                for claim in theorem.statement.claims:
                    yield Claim.from_parent(self, name=claim, theorem=theorem)
        except InputError as error:
            raise self.CollectError(str(error)) from None


class Claim(pytest.Item):
    def __init__(self, *, theorem: Theorem, **details: Any) -> None:
        super().__init__(**details)
        self.theorem = theorem

    def runtest(self) -> None:
        from verify.report.terminal import setbacks
        from verify.results import is_broken_off
        from verify.streams import plain

        result = self.theorem.check(self.name)[self.name]
        if is_broken_off(result):
            pytest.fail(plain("\n".join([f"{self.name} is open", *setbacks(result.setbacks)])), pytrace=False)
        if result.fails(strict=self.config.getoption("thm_strict")):
            expected = f", but the file expects {result.expected}" if result.expected else ""
            message = f"{self.name} is {result.verdict}{expected}: {result.reason}\n\n{result.witness or ''}"
            pytest.fail(plain(message), pytrace=False)

    def reportinfo(self) -> tuple[Path, int | None, str]:
        place = self.theorem.statement.claims[self.name].place
        own = place is not None and place.file == str(self.path)
        return self.path, place.line - 1 if place and own else None, f"claim {self.name}"
