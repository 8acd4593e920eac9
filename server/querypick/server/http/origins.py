"""Which web pages may call.

A browser names the page's origin in every POST, even one that it sends without asking first. The server has
no page of its own, so no origin passes unless it is listed: not even the server's own address, which is what
a page appears to have once its name is rebound to this machine. So neither Host nor Content-Type need be
checked, which would turn away proxies and a plain `curl -d`. No GET does any work.
"""

import re
from collections.abc import Mapping

from querypick.server.settings import ServerSettings, SettingsError
from querypick.v1.errors import QueryPickError, StatusCode

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


class Origins:
    """The rules of `--http-allow-origins`."""

    def __init__(self, settings: ServerSettings, *, has_tokens: bool) -> None:
        listed = (settings.http_allow_origins or "").replace(",", " ").split()
        self._allowed = set(map(_as_browsers_send_it, listed))
        if "*" in self._allowed and not has_tokens:
            raise SettingsError("--http-allow-origins * would let any web page in: set a token as well")

    def check(self, headers: Mapping[str, str]) -> None:
        """Raise unless a request with these headers may pass."""
        if "origin" in headers and not self.headers_for(headers):
            raise QueryPickError(
                StatusCode.PERMISSION_DENIED,
                "a web page may call only if --http-allow-origins has its origin",
            )

    def headers_for(self, headers: Mapping[str, str]) -> dict[str, str]:
        """What lets an allowed page read the reply. Empty for any other caller."""
        origin = headers.get("origin")
        if origin is None or not self._allowed & {origin, "*"}:
            return {}
        return {
            "access-control-allow-origin": "*" if "*" in self._allowed else origin,
            "access-control-expose-headers": "retry-after, x-request-id",
            "vary": "origin",
        }


def _as_browsers_send_it(listed: str) -> str:
    origin = listed.lower().removesuffix("/")
    if origin != "*" and not _ORIGIN.fullmatch(origin):
        raise SettingsError(f"--http-allow-origins takes origins such as https://app.example, not {listed!r}")
    return origin.removesuffix(_DEFAULT_PORTS.get(origin.partition(":")[0], ""))
