"""The entry to the prover."""

from verify.effort import Effort
from verify.errors import Undecided
from verify.language.statement import Statement
from verify.prover import Certify, Finding
from verify.prover.inquiry import Inquiry
from verify.prover.rates import Rates, is_rate
from verify.prover.session import Session
from verify.prover.vacuity import Vacuity
from verify.smt import Solver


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
