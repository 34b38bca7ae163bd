"""Who may ask. Answers reveal what users liked, so they are never open to a network."""

from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from coldrank.errors import SettingError

TOKEN_VARIABLE = "COLDRANK_TOKEN"
SHORTEST_TOKEN = 16
PROXY_HEADERS = frozenset({"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"})


@dataclass
class Access:
    """With a token, all but the `public` paths need it. Without, only this machine is answered."""

    app: ASGIApp
    token: str | None
    public: Container[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self.token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if (is_right and scheme.lower() == "bearer") or scope["path"] in self.public:
                return None
            detail = "send the service's token as the header 'Authorization: Bearer TOKEN'"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        client = scope.get("client")
        is_local = (not client or is_loopback(client[0])) and PROXY_HEADERS.isdisjoint(headers)
        # A web page can point its own domain at 127.0.0.1, but the Host header still names it.
        if is_local and _names_loopback(headers.get("host", "")):
            return None
        detail = (
            f"without {TOKEN_VARIABLE}, the service answers only this machine, "
            "as localhost and through no proxy"
        )
        return JSONResponse({"detail": detail}, 403)


def check_token(token: str | None) -> None:
    if token and not (len(token) >= SHORTEST_TOKEN and token.isascii()):
        raise SettingError(f"the token must be at least {SHORTEST_TOKEN} ASCII characters")


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(64)
def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False
