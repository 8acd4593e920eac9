"""`querypick serve`, whose options are the fields of the server's settings."""

import dataclasses
import inspect
from typing import Annotated, Any

from querypick.cli.parsing import Displaces, UserError, option
from querypick.server.settings import ServerSettings, SettingsError

_DISPLACED = {"token": ["token_file"], "token_file": ["token"]}


def serve(**options: Any) -> None:
    """Run the server until SIGTERM or Ctrl-C, then let running calls finish."""
    try:
        settings = ServerSettings(**options)
        import asyncio

        from querypick.server import lifecycle
        from querypick.server.runtime import log

        log.log_to_stderr()
        asyncio.run(lifecycle.serve(settings))
    except SettingsError as error:
        raise UserError(str(error)) from None


def _parameter(setting: dataclasses.Field[Any]) -> inspect.Parameter:
    name, about = setting.name.replace("_", "-"), setting.metadata
    flag = option(about["group"], name, None, about["help"], show_envvar=True)
    displaces = Displaces(*_DISPLACED.get(setting.name, ()))
    annotation = Annotated[setting.type, flag, displaces]  # type: ignore[name-defined]
    return inspect.Parameter(
        setting.name, inspect.Parameter.KEYWORD_ONLY, default=setting.default, annotation=annotation
    )


serve.__signature__ = inspect.Signature([*map(_parameter, dataclasses.fields(ServerSettings))])  # type: ignore[attr-defined]
