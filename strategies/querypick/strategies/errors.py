"""The three ways in which a selection ends without a result."""


class InvalidInput(ValueError):
    """The caller's `field` is wrong."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}"


class LimitExceeded(Exception):
    """The work is past the stated `limit`."""

    def __init__(self, limit: str, problem: str) -> None:
        super().__init__(limit, problem)
        self.limit = limit
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.limit}: {self.problem}"


class Cancelled(Exception):
    """The caller no longer wants the result."""
