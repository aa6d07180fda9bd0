"""Saving witnesses and certificates. A file's name ends in a digest of its text, so none replaces another."""

from dataclasses import replace
from pathlib import Path

from verify import files
from verify.language.statement import Statement
from verify.results import Probe, Result


def keep_result(out: Path, result: Result) -> Result:
    texts = {
        ("witness", "witnesses", ".thm"): result.witness,
        ("best", "instances", ".thm"): result.best.source
        if result.best and result.verdict == "open"
        else None,
        ("example", "instances", ".thm"): result.example and result.example.source,
        ("certificate", "certificates", ".json"): result.certificate,
        **{
            (f"growth {n}", "instances", ".thm"): step.instance.source for n, step in enumerate(result.growth)
        },
    }
    saved = {
        role: _save(out / folder, result.statement, result.claim, suffix, text)
        for (role, folder, suffix), text in texts.items()
        if text
    }
    return replace(result, files=saved)


def keep_probe(out: Path, statement: Statement, probe: Probe) -> Probe:
    if probe.evidence is None:
        return probe
    return replace(
        probe,
        witness_file=_save(out / "witnesses", statement.name, probe.claim, ".thm", probe.evidence.source),
    )


def _save(folder: Path, statement: str, claim: str, suffix: str, text: str) -> Path:
    stem = files.slug(Path(statement).name.partition(".")[0])
    return files.save(folder / f"{stem}.{files.slug(claim)}.{files.digest(text)[:8]}{suffix}", text)
