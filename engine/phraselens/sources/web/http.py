"""One bounded GET: checked at every redirect, capped in bytes and in time."""

import socket
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.cookiejar import DefaultCookiePolicy
from typing import NamedTuple
from urllib.parse import urljoin

import requests
from icrawler.utils import ProxyPool, Session
from requests.utils import get_environ_proxies, select_proxy
from urllib3.exceptions import HTTPError, NewConnectionError

from phraselens.defaults import VERSION
from phraselens.sources.web import addresses

_MAX_REDIRECTS = 5
_CONNECT_SECONDS = 5


class WebError(Exception):
    """`passing` means that the same request may work later. `wait` is the server's Retry-After, in seconds."""

    def __init__(self, reason: str, passing: bool = True, wait: float | None = None) -> None:
        super().__init__(reason)
        self.passing, self.wait = passing, wait


class Gone(WebError):
    """The URL leads to nothing usable, and will not another time either."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, passing=False)


class Unreachable(WebError):
    """No connection could be made."""


class TimedOut(WebError):
    """Not tried again in this run, since each try costs the whole wait."""


class Reply(NamedTuple):
    url: str
    content: bytes
    wait: float | None = None


class PoliteSession(Session):
    """Says who it is, and sends no cookie or password."""

    def __init__(self, endpoint: str | None, contact: str | None, connections: int) -> None:
        super().__init__(ProxyPool())
        self.trusted_origin = addresses.origin_of(endpoint) if endpoint else None
        self.headers["User-Agent"] = f"phraselens/{VERSION}" + (f" ({contact})" if contact else "")
        self.headers["Accept-Encoding"] = "gzip, deflate"
        self.headers["Accept-Language"] = "en, *;q=0.5"  # SearXNG's limiter refuses a client without it
        self.auth = lambda request: request  # or requests would hand ~/.netrc to strangers
        self.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        for scheme in ("http://", "https://"):
            self.mount(scheme, addresses.GuardedAdapter(pool_connections=32, pool_maxsize=connections))

    def get_redirect_target(self, response: requests.Response) -> None:
        """None, because requests reads a redirect's body without any limit."""

    def fetch(self, url: str, max_bytes: int, seconds: float, stop_at: tuple[str, ...] = ()) -> Reply:
        """`stop_at` are marks of a redirect's target that is not to be visited."""
        deadline = time.monotonic() + seconds
        for _ in range(_MAX_REDIRECTS + 1):
            try:
                reply = self._fetch_once(url, max_bytes, max(deadline - time.monotonic(), 0.01))
            except (ValueError, addresses.ForbiddenAddress) as error:
                raise Gone(f"refused the URL ({error})") from error
            if isinstance(reply, Reply):
                return reply
            if any(mark in reply.partition("?")[0] for mark in stop_at):
                raise WebError("the service redirected to a block or consent page", passing=False)
            url = reply
        raise WebError("too many redirects", passing=False)

    def _fetch_once(self, url: str, max_bytes: int, seconds: float) -> Reply | str:
        """The reply, or where it redirects to."""
        url = requests.Request("GET", url).prepare().url or ""  # so the guard parses what will be requested
        scheme, host, port = origin = addresses.origin_of(url)
        if scheme not in ("http", "https") or not host:
            raise ValueError("it is not http or https")
        trusted = origin == self.trusted_origin
        if not trusted and select_proxy(url, get_environ_proxies(url)):
            with suppress(socket.gaierror):  # behind some proxies, only the proxy can look names up
                addresses.public_addresses(host, port)
            trusted = True
        with addresses.transfer(trusted, seconds) as transfer:
            try:
                timeouts = (_CONNECT_SECONDS, seconds + 1)  # the transfer's own deadline comes first
                with self.get(url, stream=True, allow_redirects=False, timeout=timeouts) as response:
                    if response.is_redirect:
                        return urljoin(url, response.headers["Location"])
                    wait = _check_status(response)
                    content = bytearray()
                    while piece := response.raw.read1(1 << 16, decode_content=True):
                        content += piece
                        if len(content) > max_bytes:
                            raise Gone(f"larger than the limit of {max_bytes >> 20} MiB")
                    transfer.connection = None  # it may be serving another request by now
            except (OSError, HTTPError) as error:
                if not transfer.expired or isinstance(error, requests.ConnectTimeout):
                    raise _explain(error, host) from error
            if transfer.expired:
                raise TimedOut(f"{host} timed out")
        return Reply(url, bytes(content), wait)


def _check_status(response: requests.Response) -> float | None:
    wait, status = _retry_after(response.headers.get("Retry-After")), response.status_code
    if status in (404, 410):
        raise Gone(f"HTTP {status}")
    if status != 200:
        raise WebError(f"HTTP {status}", passing=status in (408, 425, 429) or status >= 500, wait=wait)
    return wait


def _retry_after(value: str | None) -> float | None:
    if value is None:
        return None
    try:
        return (
            float(value) if value.strip().isdigit() else max(0, parsedate_to_datetime(value).timestamp() - time.time())
        )
    except ValueError:
        return None


def _explain(error: BaseException, host: str) -> WebError:
    causes = []
    cause: BaseException | None = error
    while cause is not None and cause not in causes:
        causes.append(cause)
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, requests.exceptions.ProxyError):
        return Unreachable("the proxy cannot be reached or refuses")
    if lookup := next((cause for cause in causes if isinstance(cause, socket.gaierror)), None):
        return Unreachable(f"cannot look up {host}", passing=lookup.errno != socket.EAI_NONAME)
    if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Unreachable(f"the certificate of {host} is not trusted", passing=False)
    if isinstance(error, requests.ConnectTimeout) or any(isinstance(c, NewConnectionError) for c in causes):
        return Unreachable(f"cannot connect to {host}")
    return WebError(f"the connection to {host} broke")
