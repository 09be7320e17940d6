"""What fastgd raises and warns."""


class DivergenceError(ArithmeticError):
    """The learning rate was too large, and the fit blew up. ``stable_rate`` would not have."""

    def __init__(self, message: str, stable_rate: float | None = None) -> None:
        super().__init__(message)
        self.stable_rate = stable_rate


class ConvergenceWarning(UserWarning):
    """The fit ended without meeting ``tol``."""


class CollinearityWarning(UserWarning):
    """Some columns are combinations of others, so their coefficients are not unique."""
