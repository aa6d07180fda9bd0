from verify.vocabulary.laws.oracle import Oracle
from verify.vocabulary.types import Entry, Poly


class Near(Oracle):
    """An oracle that may be biased, such as a contractive compressor."""

    is_biased, usage = True, "centre, mean squared error"
    terms = "a conditional mean squared distance of at most v from m"

    def average(self, entry: Entry, term: Poly, reads: list[Poly]) -> None:
        return None
