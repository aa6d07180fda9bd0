"""`pytest --thm` collects `.thm` files, with one test for each claim."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from verify.errors import InputError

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
        from verify import api, targets

        try:
            for theorem in api.theorems(targets.Target(self.path.stem, {self.path.stem: self.path}, True)):
                for claim in theorem.statement.claims:
                    yield Claim.from_parent(self, name=claim, theorem=theorem)
        except InputError as error:
            raise self.CollectError(str(error)) from None


class Claim(pytest.Item):
    def __init__(self, *, theorem: "Theorem", **details: Any) -> None:
        super().__init__(**details)
        self.theorem = theorem

    def runtest(self) -> None:
        from verify.report.terminal import plain

        result = self.theorem.check(self.name)[self.name]
        if result.fails(strict=self.config.getoption("thm_strict")):
            expected = f", but the file expects {result.expected}" if result.expected else ""
            message = f"{self.name} is {result.verdict}{expected}: {result.reason}\n\n{result.witness or ''}"
            pytest.fail(plain(message), pytrace=False)

    def reportinfo(self) -> tuple[Path, int | None, str]:
        place = self.theorem.statement.claims[self.name].place
        own = place is not None and place.file == str(self.path)
        return self.path, place.line - 1 if place and own else None, f"claim {self.name}"
