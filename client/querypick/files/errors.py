"""The error for a file that cannot be used, and the wording that its messages share."""

from collections.abc import Sequence


class FileError(ValueError):
    """A file cannot be read or written. The message names the cause, the place and the fix."""


def quoted(value: str, limit: int = 40) -> str:
    """Show a user's value within one line: shortened, with control characters escaped."""
    return repr(value if len(value) <= limit else value[: limit - 3] + "...")


def listed(values: Sequence[str], limit: int = 12) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
