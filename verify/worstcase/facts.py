"""What a property can say about a free function."""

from dataclasses import dataclass, field

from verify.errors import Unsupported
from verify.graph.node import ONE, ZERO
from verify.worstcase.constants import Coefficient, Constants
from verify.worstcase.forms import CONSTANT, Equations, Form, Objective
from verify.worstcase.program import FunctionClass, Hypotheses, Margin


@dataclass
class Facts:
    """Adds to `given` what the property called `name` says of `function`."""

    name: str
    function: Objective
    given: Hypotheses
    constants: Constants
    # Sums of free functions that are known to have a Lipschitz gradient.
    smooth_sums: Equations
    # What holds at every point. It is used if each part of the function proves to be smooth.
    margins: list[Margin] = field(default_factory=list)

    @property
    def known(self) -> FunctionClass:
        return self.given.classes.setdefault(self.function.shape, FunctionClass(self.function))

    def constant(self, form: Form) -> Coefficient:
        value = form.get(CONSTANT, ZERO)
        if form.keys() - {CONSTANT} or self.constants.sign(value) < 0:
            raise Unsupported(f"the constant in `{self.name}` is not a fixed number, 0 or more")
        return value

    def dot(self, u: Form, v: Form) -> Form:
        return self.function.space.dot(u, v)

    @property
    def one(self) -> Form:
        return {CONSTANT: ONE}

    def smooth(self) -> None:
        """Its gradient exists, and is Lipschitz."""
        self.smooth_sums.add(self.function.parts)

    def curvature(self, lower: "Coefficient | None", upper: "Coefficient | None") -> None:
        self.known.lower = self.constants.extreme(1, self.known.lower, lower)
        self.known.upper = self.constants.extreme(-1, self.known.upper, upper)
