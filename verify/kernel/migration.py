"""Certificates of format 1, which were all of worst cases, as the arguments of today's rule."""

from collections.abc import Mapping
from typing import Any

from verify.algebra.sorts import require

_PARTS = ("bound", "sign", "margin")


def from_format_1(document: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The arguments of `worst_case`, and the fields that say what it establishes."""
    goals = []
    for goal in document["goals"]:
        require(goal.keys() <= {"ratio", *_PARTS}, "a goal has a part that no proof has")
        goals.append(
            (goal.get("ratio", ()), *[_proof(goal[part]) if part in goal else () for part in _PARTS])
        )
    signs = tuple(map(_proof, document.get("variances", ())))
    verdict = {True: "proved", False: "open"}[document["proved"]]
    return (document["statement"], tuple(goals), signs, True), {
        "verdict": verdict,
        "worst": document["worst"],
    }


def _proof(proof: Mapping[str, Any]) -> tuple[Any, ...]:
    nulls = [(int(pivot), _numbered(rest)) for pivot, rest in proof["kernel"].items()]
    return _numbered(proof["multipliers"]), tuple(nulls)


def _numbered(values: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple([(int(number), _frozen(value)) for number, value in values.items()])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
