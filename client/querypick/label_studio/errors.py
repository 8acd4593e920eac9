"""What can go wrong. No message holds a token, a task's data or the body of a reply."""


class LabelStudioError(Exception):
    """A fault that keeps the connector from ranking a project, described in one line."""


class Unavailable(LabelStudioError):
    """A server could not be reached or is overloaded; a later attempt may work."""


class AccessDenied(LabelStudioError):
    """The token or the project is not accepted; trying again cannot help."""


class Conflict(LabelStudioError):
    """The project changed under a round, which has to start over."""
