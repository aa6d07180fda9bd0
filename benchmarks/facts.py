"""Side facts decided, decided wrongly and CPU seconds, for the prover, plain sympy and plain z3.

Usage: python benchmarks/facts.py [--every N] [FILE ...]

sympy and z3 use up their time on many facts, so they get every fifth fact. `--every 1` gives them all.
The last line is the share of the prover's proofs that the second check, in sympy, confirms.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sympy
import z3

from verify.check.methods import by_proof
from verify.effort import Effort
from verify.language.load import load, loads
from verify.language.statement import Statement
from verify.language.symbolic import as_sympy
from verify.language.text import formula
from verify.language.tree import COMPARISONS, Expr, Kind, transform, walk
from verify.recheck.opinion import recheck

ROOT = Path(__file__).parents[1]
PEER_SECONDS = 1
# What `verify check` allows the prover.
WORK = 20_000_000
RECHECK_WORK = 3_000_000


def by_prover(statement: Statement) -> str:
    return by_proof(statement, 0, Effort(WORK)).verdict


def parts(statement: Statement) -> tuple[list[Expr], Expr]:
    """The hypotheses and the claim, with the plain `let`s written out."""

    def inline(tree: Expr) -> Expr:
        plain = tree.op == "ref" and not tree.args and tree.kind is not Kind.FUNCTION
        rules = statement.rules.get(tree.name) if plain else None
        return transform(rules[0].body, inline) if rules else tree

    (claim,) = statement.claims.values()
    return [transform(h.tree, inline) for h in statement.hypotheses.values()], transform(claim.tree, inline)


def by_sympy(statement: Statement) -> str:
    """`ask`, with the hypotheses as assumptions."""
    hypotheses, claim = parts(statement)
    sorts = [
        getattr(sympy.Q, s.sort)(sympy.Symbol(n))
        for n, s in statement.symbols.items()
        if s.sort in ("integer", "real")
    ]
    answer = sympy.ask(as_sympy(claim).doit(), sympy.And(*sorts, *[as_sympy(h).doit() for h in hypotheses]))
    return {True: "proved", False: "refuted", None: "open"}[answer]


def by_z3(statement: Statement) -> str:
    """One query, in which whatever z3 has no operation for is a free variable."""

    def term(tree: Expr) -> Any:
        if tree.op == "number":
            return z3.RealVal(str(tree.value))
        if tree.op == "ref" and not tree.args and statement.symbols[tree.name].sort == "integer":
            return z3.ToReal(z3.Int(tree.name))
        if tree.op in _Z3 and all(arg.kind is not Kind.VECTOR for arg in tree.args):
            return _Z3[tree.op](*map(term, tree.args))
        return (z3.Bool if tree.kind is Kind.TRUTH else z3.Real)(formula(tree))

    hypotheses, claim = parts(statement)
    solver = z3.Solver()
    solver.add(*map(term, hypotheses), z3.Not(term(claim)))
    return {"unsat": "proved", "sat": "refuted", "unknown": "open"}[str(solver.check())]


_Z3: dict[str, Callable[..., Any]] = {
    **{op: getattr(z3.ArithRef, f"__{op}__") for op in (*COMPARISONS, "neg", "mul", "pow")},
    "add": z3.Sum,
    "div": z3.ArithRef.__truediv__,
    "sqrt": z3.Sqrt,
    "abs": z3.Abs,
    "if": z3.If,
    "and": z3.And,
    "chain": z3.And,
    "or": z3.Or,
    "not": z3.Not,
    "implies": z3.Implies,
    "min": lambda x, *rest: z3.If(x <= (y := _Z3["min"](*rest)), x, y) if rest else x,
    "max": lambda x, *rest: z3.If(x >= (y := _Z3["max"](*rest)), x, y) if rest else x,
    "floor": lambda x: z3.ToReal(z3.ToInt(x)),
}
METHODS = {"prover": by_prover, "sympy": by_sympy, "z3": by_z3}


def isolated(method: str, statement: Statement) -> str:
    """The verdict from a process of its own. A peer that fails or overruns leaves the fact open."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def work() -> None:
        if method != "prover":
            resource.setrlimit(resource.RLIMIT_CPU, (PEER_SECONDS, PEER_SECONDS))
            os.close(2)
        theirs.send(METHODS[method](statement))

    process = context.Process(target=work)
    process.start()
    process.join()
    return ours.recv() if ours.poll() else "open"


def outcome(method: str, statement: Statement) -> tuple[str, float]:
    """Right, wrong or open, with the CPU seconds. A wrong verdict is any but the expected one or `open`."""
    (claim,) = statement.claims
    start = sum(os.times()[2:4])
    verdict, expected = isolated(method, statement), statement.expected[claim]
    if method == "prover" and verdict != expected:
        print(f"{statement.name}/{claim}: {verdict}, not {expected}", file=sys.stderr)
    kind = "right" if verdict == expected else "open" if verdict == "open" else "wrong"
    return kind, sum(os.times()[2:4]) - start


def row(label: str, outcomes: list[tuple[str, float]]) -> str:
    tally, seconds = Counter(kind for kind, _ in outcomes), sum(seconds for _, seconds in outcomes)
    return f"| {label} | {len(outcomes)} | {tally['right']} | {tally['wrong']} | {tally['open']} | {seconds:.0f} |"


def is_scalar(statement: Statement, used: tuple[str, ...]) -> bool:
    """Whether the claim and the hypotheses that its proof uses read no vector and no function."""
    trees = [formula.tree for formula in (*statement.claims.values(), *map(statement.hypotheses.get, used))]
    trees += [rule.body for name in statement.reach(*trees) for rule in statement.rules.get(name, ())]
    return all(part.kind not in (Kind.VECTOR, Kind.FUNCTION) for tree in trees for part in walk(tree))


def confirmed(facts: list[Statement]) -> str:
    scalar, every, seconds = Counter[str](), Counter[str](), 0.0
    for fact in facts:
        (claim,) = fact.claims
        found = by_proof(fact, 0, Effort(WORK)) if fact.expected[claim] == "proved" else None
        if found and found.verdict == "proved" and found.certificate:
            start = time.process_time()
            answer = recheck(found.certificate, fact, Effort(RECHECK_WORK)).answer
            seconds += time.process_time() - start
            every[answer] += 1
            scalar[answer] += is_scalar(fact, found.used)
    return (
        f"sympy confirms {scalar['confirmed']} of {scalar.total()} proofs of scalar facts and "
        f"{every['confirmed']} of all {every.total()}, and disagrees with {every['disagrees']}, "
        f"in {seconds:.1f} CPU seconds."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--every", type=int, default=5, metavar="N")
    options = parser.parse_args()
    files = options.files or sorted(
        [*ROOT.glob("tests/cases/facts/*.thm"), *ROOT.glob("benchmarks/facts/*.thm")]
    )
    facts = [statement.focused(claim) for statement in map(load, files) for claim in statement.expected]
    for warm_up in METHODS.values():  # so that imports are not timed
        warm_up(loads("real x\nassume a: x > 1\nclaim c: x > 0"))
    print("| Method | Facts | Right | Wrong | Open | CPU seconds |\n| --- | --- | --- | --- | --- | --- |")
    ours = [outcome("prover", fact) for fact in facts]
    print(row("prover, all facts", ours))
    print(row("prover", ours[:: options.every]), flush=True)
    for peer in ("sympy", "z3"):
        print(row(peer, [outcome(peer, fact) for fact in facts[:: options.every]]), flush=True)
    print(f"\n{confirmed(facts)}")


if __name__ == "__main__":
    main()
