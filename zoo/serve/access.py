"""Who may use the local page, and what a browser may load for it."""

import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    # Has the browser refuse every other host, and every other site that would frame the page.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'self'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
NO_TOKEN = (
    "This page needs its token, which is new at each start. Open the whole address that "
    "`zoo serve` printed. A program sends the header `Authorization: Bearer TOKEN`."
)


@dataclass(frozen=True)
class Guard:
    """ASGI middleware. It answers a request that may not pass before reading any of its body."""

    app: ASGIApp
    names: Collection[str]
    """The host names that the page goes by, in lower case."""
    token: str | None = None
    """None on loopback, where only this machine can connect."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._turn_away(Request(scope)) or self.app)(scope, receive, with_headers)

    def _turn_away(self, request: Request) -> Response | None:
        host = request.headers.get("Host", "").lower()
        if not self._goes_by(host):
            return PlainTextResponse(
                "This page does not go by that name. Use the address that `zoo serve` printed, "
                "or start it with that name as --host.",
                400,
            )
        origin = request.headers.get("Origin")
        if request.method == "POST" and origin and origin.lower().partition("://")[2] != host:
            return PlainTextResponse("Drop the file on this page itself.", 403)
        if self.token is None:
            return None
        # A browser sends a host's cookies to all its ports, so two pages need two names.
        cookie = f"zoo-token-{request.scope['server'][1]}"
        if request.method == "GET" and self._is_token(request.query_params.get("token", "")):
            welcome = RedirectResponse("/", 303)  # Takes the token out of the address bar.
            welcome.set_cookie(cookie, self.token, httponly=True)
            return welcome
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(cookie, "")):
            return None
        return PlainTextResponse(NO_TOKEN, 401, {"WWW-Authenticate": "Bearer"})

    def _goes_by(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but never a bare address."""
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        try:
            return ipaddress.ip_address(name).is_loopback or self.token is not None
        except ValueError:
            return name in self.names

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), str(self.token).encode())
