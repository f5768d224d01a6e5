"""What every request passes before a route sees it: where it is from, its token, and its size."""

import asyncio
import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fieldmark.serve.replies import Refusal, busy
from fieldmark.serve.settings import BODIES_HELD, BODY, MEGABYTE, PHOTO_BODY, UPLOAD_SECONDS, Settings

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    """A path needs the token unless it is `public`. The paths in `with_photos` take a larger body."""

    def __init__(self, app: ASGIApp, settings: Settings, public: Collection[str], with_photos: Collection[str]) -> None:
        self.app, self.settings, self.public, self.with_photos = app, settings, public, with_photos
        self.hosts = {urlsplit(origin).hostname for origin in settings.origins}
        self.held = 0  # bytes of the bodies of unfinished requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            await send({**message, "headers": [*message["headers"], *HEADERS]} if "headers" in message else message)

        async def receive_body() -> Message:
            return {"type": "http.request", "body": b"".join(chunks)}

        headers, chunks = Headers(scope=scope), list[bytes]()
        try:
            self._check_site(headers)
            scope.setdefault("state", {})["has_token"] = self._has_token(headers, scope["path"])
            await self._read(receive, headers, PHOTO_BODY if scope["path"] in self.with_photos else BODY, chunks)
            await self.app(scope, receive_body, send_with_headers)
        except Refusal as refusal:
            await refusal.response(scope, receive, send_with_headers)
        finally:
            self.held -= sum(map(len, chunks))

    def _check_site(self, headers: Headers) -> None:
        """Another site can point its own name at this machine. On loopback, the Host header shows that."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = (host[1 : host.find("]")] if host.startswith("[") else host.partition(":")[0]).rstrip(".")
        if is_loopback(self.settings.host) and not is_loopback(name) and name not in self.hosts:
            raise Refusal(403, "This server does not go by that name. Behind a proxy, start it with --allow-origin.")
        if origin is not None and origin not in (*self.settings.origins, f"http://{host}", f"https://{host}"):
            raise Refusal(403, "Other sites' pages may not call this server. --allow-origin lets one in.")

    def _has_token(self, headers: Headers, path: str) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":  # any other scheme is a proxy's own
            if not secrets.compare_digest(given.strip().encode(), self.settings.token.encode()):
                raise Refusal(401, "That is not this server's token.")
            return True
        if path not in self.public:
            raise Refusal(401, "This needs the server's token, in the header `Authorization: Bearer TOKEN`.")
        return False

    async def _read(self, receive: Receive, headers: Headers, limit: int, chunks: list[bytes]) -> None:
        too_large = f"The request is larger than {limit // MEGABYTE} MB. Send less at once."
        if int(headers.get("content-length", 0)) > limit:
            raise Refusal(413, too_large)
        size, has_more = 0, True
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                while has_more:
                    if (message := await receive())["type"] != "http.request":
                        raise Refusal(400, "The request broke off.")
                    chunks.append(chunk := message.get("body", b""))
                    size, has_more = size + len(chunk), message.get("more_body", False)
                    self.held += len(chunk)
                    if size > limit:
                        raise Refusal(413, too_large)
                    if self.held > BODIES_HELD and size > BODY // 16:  # large uploads do not lock small ones out
                        raise busy()
        except TimeoutError:
            raise Refusal(408, f"The request took more than {UPLOAD_SECONDS} seconds to arrive.") from None
