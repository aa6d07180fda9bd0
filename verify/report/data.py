"""Results as JSON. docs/command-line.md describes the format."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from verify import __version__
from verify.instance.evidence import Evidence
from verify.language.text import fraction
from verify.options import Options
from verify.report.digits import bounds, far_bounds
from verify.results import Checked, Probe, Result, Setback

FORMAT = 1


def dumps(statements: Sequence[Checked], options: Options) -> str:
    digits = None if options.exact else options.digits
    document = {
        "format": FORMAT,
        "version": __version__,
        "seed": options.seed,
        "results": [_result(result, digits) for checked in statements for result in checked.results],
        "warnings": [
            {"statement": checked.statement.name, "warning": warning}
            for checked in statements
            for warning in checked.warnings
        ],
        "probes": [_probe(checked, probe) for checked in statements for probe in checked.probes],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def certificates(findings: dict[str, str]) -> str:
    """What each certificate was found to establish, by the name of its file."""
    checked = [{"certificate": name, "establishes": finding} for name, finding in findings.items()]
    return json.dumps(
        {"format": FORMAT, "version": __version__, "results": [], "certificates": checked}, indent=1
    )


def _result(result: Result, digits: int | None) -> dict[str, Any]:
    features = sorted({feature for case in result.corners for feature in case.features})
    return {
        "statement": result.statement,
        "claim": result.claim,
        "verdict": result.verdict,
        "reason": result.reason,
        **_sides(result.evidence, digits),
        "ratio": result.ratio,
        "worst": bounds(result.worst, None, 9),
        "shortfall": result.shortfall,
        **{name: _path(result.files.get(name)) for name in ("witness", "best", "example", "certificate")},
        "satisfiable": result.satisfiable,
        **_setbacks(result.setbacks),
        "expected": result.expected,
        "method": result.method,
        "hypotheses": list(result.used),
        "uses": list(result.uses),
        "follows_from": list(result.follows_from),
        "gap": result.gap,
        "constant": result.constant,
        "confirmed": result.confirmed,
        "side_facts": [asdict(fact) for fact in result.side_facts],
        "corners": {
            "admissible": len(result.corners),
            "features": {name: sum(name in case.features for case in result.corners) for name in features},
        },
        "certified": [
            {"values": case.values, "verdict": case.verdict, "worst": bounds(case.worst, None, 9)}
            for case in result.certified
        ],
        "search": result.search and asdict(result.search),
        "growth": [
            {"sizes": step.sizes, "ratio": step.ratio, "instance": _path(result.files.get(f"growth {n}"))}
            for n, step in enumerate(result.growth)
        ],
    }


def _sides(evidence: Evidence | None, digits: int | None) -> dict[str, Any]:
    far = None
    if evidence and evidence.far:
        left, right = evidence.far
        far = {"lhs": far_bounds(left, right, digits), "rhs": far_bounds(right, left, digits)}
    lhs, rhs = (evidence.lhs, evidence.rhs) if evidence else (None, None)
    return {
        "lhs": bounds(lhs, rhs, digits),
        "rhs": bounds(rhs, lhs, digits),
        "far": far,
        "link": evidence and evidence.link,
    }


def _probe(checked: Checked, probe: Probe) -> dict[str, Any]:
    return {
        "statement": checked.statement.name,
        "claim": probe.claim,
        "hypothesis" if probe.value is None else "constant": probe.subject,
        "verdict": probe.verdict,
        "value": probe.value and fraction(probe.value),
        "breaks_at": probe.breaks_at and fraction(probe.breaks_at),
        "ratio": probe.ratio,
        "witness": _path(probe.witness_file),
        **_setbacks(probe.setbacks),
    }


def _setbacks(setbacks: Sequence[Setback]) -> dict[str, Any]:
    return {"complete": not setbacks, "setbacks": [asdict(setback) for setback in setbacks]}


def _path(path: Path | None) -> str | None:
    return path.as_posix() if path else None
