"""The entry to the prover."""

from verify.effort import Effort
from verify.errors import Undecided
from verify.language.statement import Statement
from verify.smt import Solver
from verify.tactics import Certify, Finding
from verify.tactics.inquiry import Inquiry
from verify.tactics.rates import Rates, is_rate
from verify.tactics.session import Session
from verify.tactics.vacuity import Vacuity


def decide(statement: Statement, effort: Effort, certify: Certify, seed: int, absurd: bool) -> Finding:
    (claim,) = statement.claims.values()
    kind = Vacuity if absurd else Rates if is_rate(claim.tree) else Inquiry
    with Solver(effort) as solver:
        try:
            return kind(statement, Session(solver, effort), certify, seed).decide()
        except Undecided as error:
            effort.note(error)
            return Finding("open", str(error))
        except RecursionError:
            return Finding("open", "the formulas nest too deeply for the prover")
