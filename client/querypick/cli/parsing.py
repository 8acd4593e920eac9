"""How every command reads its options: in shared groups, once each, and ahead of the environment."""

import dataclasses
import inspect
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, get_args, get_type_hints

import typer
from typer.core import TyperCommand


class UserError(Exception):
    """A fault that the user can fix. The command prints it as one line and exits with status 1."""


class Displaces:
    """Marks an option that excludes others. Once it is given, their environment variables are not read."""

    def __init__(self, *options: str, even_as_variable: bool = False) -> None:
        self.options, self.even_as_variable = options, even_as_variable


class WholeVariable:
    """Marks a repeatable option whose variable is split at line ends, so that a value may hold spaces."""


def option(panel: str | None, name: str, metavar: str | None, help: str, *also: str, **settings: Any) -> Any:
    """`--name`, which is also read from the variable QUERYPICK_NAME and from those in `also`."""
    variable = "QUERYPICK_" + name.upper().replace("-", "_")
    settings = {"envvar": [variable, *also] if also else variable, "show_envvar": bool(also)} | settings
    return typer.Option(f"--{name}", metavar=metavar, help=help, rich_help_panel=panel, **settings)


def add_command(app: typer.Typer, function: Callable[..., None]) -> None:
    """Make `function` a command. A parameter whose type is a dataclass stands for that class's fields."""
    options = {option.name: option for option in _options(function)}

    def run(**values: Any) -> None:
        _call(function, values)

    run.__signature__ = inspect.Signature(list(options.values()))  # type: ignore[attr-defined]
    run.__annotations__ = {name: option.annotation for name, option in options.items()}
    run.__doc__ = function.__doc__

    class Command(_Command):
        rules = tuple(
            (name, rule)
            for name, option in options.items()
            for rule in get_args(option.annotation)
            if isinstance(rule, Displaces)
        )
        whole = tuple(name for name, one in options.items() if WholeVariable in get_args(one.annotation))

    app.command(function.__name__, cls=Command)(run)


def option_names(group: type) -> list[str]:
    return [option.name for option in _options(group)]


def typed_options(context: typer.Context, names: Collection[str]) -> list[str]:
    """The words that would give another command those of these options that were typed for this one."""
    words = []
    for option in sorted(context.command.params, key=lambda option: option.param_type_name == "option"):
        name = str(option.name)
        if name in names and getattr(context.get_parameter_source(name), "name", None) == "COMMANDLINE":
            flag = option.opts[:1] if option.param_type_name == "option" else []
            for value in context.params[name] if option.multiple else [context.params[name]]:
                words += flag if value is True else [*flag, str(value)]
    return words


def _parameters(target: Any) -> Iterator[inspect.Parameter]:
    types = get_type_hints(target, include_extras=True)
    for name, parameter in inspect.signature(target).parameters.items():
        yield parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=types.get(name, parameter.annotation))


def _options(target: Any) -> Iterator[inspect.Parameter]:
    for parameter in _parameters(target):
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _options(parameter.annotation)
        else:
            yield parameter


def _call(target: Any, values: Mapping[str, Any]) -> Any:
    arguments = {
        p.name: _call(p.annotation, values) if dataclasses.is_dataclass(p.annotation) else values[p.name]
        for p in _parameters(target)
    }
    return target(**arguments)


def _lines_of_variable(option: Any, ctx: Any) -> list[str] | None:
    value = option.resolve_envvar_value(ctx)
    return None if value is None else list(value.split("\n"))


class _Command(TyperCommand):
    rules: ClassVar[tuple[tuple[str, Displaces], ...]]
    whole: ClassVar[tuple[str, ...]]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for option in self.params:
            if option.name in self.whole:
                option.value_from_envvar = partial(_lines_of_variable, option)  # type: ignore[method-assign]
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        typed = Counter(order)
        for option, times in typed.items():
            if times > 1 and not option.multiple:
                raise UserError(f"{option.opts[0]} is given {times} times; give it once")
        displaced = self._displaced({option.name for option in typed})
        variables = {option: option.envvar for option in self.params if option.name in displaced}
        try:
            for option in variables:
                option.envvar = None
            return super().parse_args(ctx, args)
        finally:
            for option, variable in variables.items():
                option.envvar = variable

    def _displaced(self, typed: set[str | None]) -> set[str]:
        """The options whose variables are not to be read."""
        displaced = {other for name, rule in self.rules if name in typed for other in rule.options}
        variables = {option.name: str(option.envvar) for option in self.params}
        for name, rule in self.rules:
            if rule.even_as_variable and name not in displaced and os.environ.get(variables[name]):
                displaced.update(rule.options)
        return displaced
