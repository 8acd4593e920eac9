"""The log: one line of JSON for each event. No line ever holds a caller's data or token."""

import json
import logging
import sys
import warnings
from datetime import UTC, datetime

logger = logging.getLogger("querypick.server")


def log_to_stderr() -> None:
    """Send the server's lines, as they are, to standard error."""
    logger.addHandler(logging.StreamHandler(sys.stderr))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    warnings.showwarning = _log_warning


def _log_warning(
    message: object, category: type[Warning], filename: str, lineno: int, *_: object, **__: object
) -> None:
    """A library's warning, without its text, which may quote a caller's data."""
    log_event("warning", logging.WARNING, category=category.__name__, source=f"{filename}:{lineno}")


def log_event(event: str, level: int = logging.INFO, **facts: object) -> None:
    """Write one line of JSON."""
    if logger.isEnabledFor(level):
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        line = {"time": now, "level": logging.getLevelName(level).lower(), "event": event, **facts}
        text = json.dumps({key: value for key, value in line.items() if value is not None})
        logger.handle(logger.makeRecord(logger.name, level, "", 0, text, (), None))  # `log` walks the stack
