"""The `querypick` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from querypick.cli.common import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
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
    return (UserError, OSError)


def main() -> None:
    """Run the command, and show a fault that the user can fix as one line."""
    try:
        app()
    except _expected_errors() as error:
        line = "".join(char if char.isprintable() else " " for char in str(error))
        print(f"error: {line}", file=sys.stderr)
        sys.exit(1)
