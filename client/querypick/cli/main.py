"""The `querypick` command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from querypick.cli import label_studio
from querypick.cli.health import health
from querypick.cli.parsing import UserError, add_command
from querypick.cli.predict.command import predict
from querypick.cli.review.command import review
from querypick.cli.select.command import select
from querypick.cli.serve import serve
from querypick.cli.simulate.command import simulate
from querypick.cli.strategies import strategies
from querypick.common.phrases import harmless

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (select, predict, review, simulate, strategies, serve, health):
    add_command(app, command)
app.add_typer(label_studio.app, name="label-studio")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"querypick {version('querypick')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find out which samples to label next."""


def _expected_errors() -> tuple[type[Exception], ...]:
    from querypick.client import QueryPickError

    return (UserError, QueryPickError, OSError)


def main() -> None:
    """Run the command, and show a fault that the user can fix as one line."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's own lines would bury ours
    # Left alone, OpenBLAS's idle threads spin for a tenth of a second after it loads.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Arrow's own allocator has the system clear far more memory than a table needs.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # These end after one call. Collecting as they import would take a tenth of their time, and find nothing.
    if {select.__name__, predict.__name__, review.__name__}.intersection(sys.argv[1:2]):
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares the last collections their walk through every imported object
    try:
        app()
    except Exception as error:
        if not isinstance(error, _expected_errors()):  # asked only now, since it imports the SDK
            raise
        print(f"error: {harmless(str(error))}", file=sys.stderr)
        sys.exit(1)
