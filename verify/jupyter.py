"""Results as the Python API hands them out: the same data, which Jupyter can also display."""

from verify import results
lazy from verify.report.notebook import checked_html, result_html


class Result(results.Result):
    def _repr_html_(self) -> str:
        return result_html(self)


class Checked(results.Checked):
    def _repr_html_(self) -> str:
        return checked_html(self)


def displayable(checked: results.Checked) -> Checked:
    own = tuple(Result(**vars(result)) for result in checked.results)
    return Checked(**{**vars(checked), "results": own})
