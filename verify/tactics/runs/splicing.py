"""Putting the steps of lemmas into the certificate that assumes them. Only the replay of the whole makes it count."""

import json
from collections.abc import Sequence
from typing import Any

from verify.algebra.build import TRUE, implies
from verify.algebra.sorts import require
from verify.algebra.terms import Condition
from verify.kernel import certificate, codec


def spliced(text: str, lemmas: Sequence[tuple[Condition, Condition, str]]) -> str:
    """Each lemma is its premise, its claim and its certificate. Steps that they share are written once."""
    log, proofs = _Log(), {}
    for premise, claim, own in lemmas:
        document = json.loads(own)
        steps, stated = log.add(document, {}), log.term(claim)
        found = [steps[n] for n in document["theorems"] if log.steps[steps[n]]["gives"] == stated]
        require(found, "the proof of a lemma is not of what it says here")
        whole = log.term(implies(premise, claim))
        discharge = {
            "rule": "discharge",
            "of": [{"term": log.term(premise)}, {"step": found[0]}],
            "gives": whole,
        }
        proofs[whole] = found[0] if premise == TRUE else log.step(discharge)
    document = json.loads(text)
    steps = log.add(document, proofs)
    head = {key: value for key, value in document.items() if key not in ("terms", "steps")}
    head["z3"] = sum(step["rule"] == "unsatisfiable" for step in log.steps)
    head["theorems"] = [steps[n] for n in document["theorems"]]
    return certificate.as_text(head, log.terms, log.steps)


class _Log:
    def __init__(self) -> None:
        self.terms: list[Any] = []
        self.steps: list[Any] = []
        self._numbers: dict[str, int] = {}

    def _number(self, rows: list[Any], row: Any) -> int:
        if (key := json.dumps(row)) not in self._numbers:
            self._numbers[key] = len(rows)
            rows.append(row)
        return self._numbers[key]

    def step(self, row: Any) -> int:
        return self._number(self.steps, row)

    def term(self, condition: Condition) -> int:
        table = codec.Table()
        own = table.number(condition)
        return self._terms(table.rows)[own]

    def _terms(self, rows: Sequence[Any]) -> list[int]:
        new: list[int] = []
        for row in rows:
            if "poly" in row:
                row = {"poly": [[c, *[[new[atom], n] for atom, n in powers]] for c, *powers in row["poly"]]}
            elif "args" in row:
                row = {**row, "args": [new[n] for n in row["args"]]}
            new.append(self._number(self.terms, row))
        return new

    def add(self, document: Any, proofs: dict[int, int]) -> list[int]:
        """The new numbers of its steps. `proofs` has the steps that take the place of assuming some terms."""
        numbers = {"term": self._terms(document["terms"]), "step": list[int]()}

        def moved(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: numbers[key][n] if key in numbers else n for key, n in value.items()}
            return list(map(moved, value)) if isinstance(value, list) else value

        for row in document["steps"]:
            row = {**row, "of": moved(row["of"]), "gives": numbers["term"][row["gives"]]}
            is_proved = row["rule"] == "assume" and row["gives"] in proofs
            numbers["step"].append(proofs[row["gives"]] if is_proved else self.step(row))
        return numbers["step"]
