"""`querypick strategies`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from querypick.cli.connection import Connection
from querypick.cli.parsing import UserError

if TYPE_CHECKING:
    from querypick.client import StrategyInfo


def strategies(
    name: Annotated[str | None, typer.Argument(help="Show this strategy's parameters in full.")] = None,
    format: Annotated[
        Literal["table", "json"], typer.Option(help="A table to read, or JSON for programs.")
    ] = "table",
    *,
    connection: Connection,
) -> None:
    """List the strategies and their parameters."""
    with connection.open() as client:
        known = client.strategies()
    shown = [strategy for strategy in known if name in (None, strategy.name)]
    if not shown:
        raise UserError(f"{name!r} is not a strategy; choose from {', '.join(s.name for s in known)}")
    if format == "json":
        print(json.dumps({"strategies": [dataclasses.asdict(strategy) for strategy in shown]}, indent=2))
    elif name:
        _print_parameters(shown[0])
    else:
        _print_table(("Strategy", "Picks"), [(strategy.name, _overview(strategy)) for strategy in shown])
        print("Run `querypick strategies NAME` for what each parameter does.")


def _overview(strategy: StrategyInfo) -> str:
    names = ", ".join(parameter.name for parameter in strategy.parameters)
    return f"{strategy.summary}\nTasks: {', '.join(strategy.tasks)}" + f"\nParameters: {names}" * bool(names)


def _needs(strategy: StrategyInfo) -> str:
    needs = {"features": strategy.needs_features, "a model (or it falls back)": strategy.needs_model}
    return " and ".join(need for need, needed in needs.items() if needed) or "nothing"


def _print_parameters(strategy: StrategyInfo) -> None:
    print(f"{strategy.name}: {strategy.summary}\nNeeds {_needs(strategy)}.")
    print(f"Serves {', '.join(strategy.tasks)}.")
    rows = [
        (p.name, ", ".join(p.choices) or f"{p.type} {p.bounds}", p.default or "automatic", p.description)
        for p in strategy.parameters
    ]
    if rows:
        _print_table(("Parameter", "Values", "Default", "Meaning"), rows)
    else:
        print("It has no parameters.")


def _print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.table import Column

    from querypick.cli.terminal import print_table

    print_table((Column(title, no_wrap=not at, overflow="fold") for at, title in enumerate(header)), rows)
