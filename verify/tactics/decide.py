"""Deciding a claim for all values of its symbols."""

from verify.effort import Effort
from verify.errors import Undecided
from verify.kernel.rates import is_rate
from verify.language import text
from verify.language.load import loads
from verify.language.statement import Statement
from verify.smt import Solver
from verify.tactics.attempt import Attempt, Certify, Finding
from verify.tactics.rates import Rates
from verify.tactics.session import Session
from verify.tactics.vacuity import Vacuity


def decide(
    statement: Statement, effort: Effort, certify: Certify, seed: int = 0, *, absurd: bool = False
) -> Finding:
    """The one claim of a focused statement. An `absurd` one is plainly false, and the work goes into its hypotheses."""
    ((name, claim),) = statement.claims.items()
    kind = Vacuity if absurd else Rates if is_rate(claim.tree) else Attempt
    with Solver(effort) as solver:
        try:
            # The proof must be of the statement as the kernel will read it from the certificate.
            written = loads(text.statement(statement), name=statement.name).focused(name)
            return kind(written, Session(solver, effort), certify, seed).decide()
        except Undecided as error:
            effort.note(error)
            return Finding("open", str(error))
        except RecursionError:
            return Finding("open", "the formulas nest too deeply for the prover")
