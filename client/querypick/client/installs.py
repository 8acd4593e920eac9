"""What to install when the SDK, installed alone, is asked for something that it lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from querypick.v1.errors import QueryPickError, StatusCode

_PACKAGES = {"pandas": "pandas", "pyarrow": "pyarrow", "PIL": "pillow", "rich": "rich"}


def not_in_sdk(module: str) -> ModuleNotFoundError:
    """The error of importing a part of querypick that the SDK alone does not hold."""
    return ModuleNotFoundError(
        f"{module} is not in querypick-client, which only calls a server. To install all of querypick, "
        'run `pip install .` in a clone of it, or `pip install "git+URL"` with its URL',
        name=module,
    )


@contextmanager
def naming_installs() -> Iterator[None]:
    """Turns a missing package into the SDK's own error."""
    try:
        yield
    except ModuleNotFoundError as error:
        top = (error.name or "").partition(".")[0]
        if top != "querypick" and top not in _PACKAGES:
            raise
        package = _PACKAGES.get(top)
        message = f"this call needs {package}; run `pip install {package}`" if package else str(error)
        raise QueryPickError(StatusCode.FAILED_PRECONDITION, message) from None
