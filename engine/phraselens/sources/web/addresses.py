"""Connections that go only where a stranger's URL may lead: to public addresses, or to the user's own endpoint."""

import ipaddress
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, NameResolutionError, NewConnectionError
from urllib3.util.connection import create_connection
from urllib3.util.ssltransport import SSLTransport

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_current = threading.local()


class ForbiddenAddress(Exception):
    pass


def origin_of(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):  # some stand for an IPv4 address
        translated = ipaddress.IPv4Address(int(parsed) & 0xFFFFFFFF) if parsed in _NAT64 else None
        if inner := parsed.ipv4_mapped or parsed.sixtofour or translated:
            return is_public(str(inner))
        if parsed.is_site_local:
            return False
    return parsed.is_global and not (parsed.is_multicast or parsed.is_reserved)


def public_addresses(host: str, port: int) -> list[str]:
    addresses = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not all(map(is_public, addresses)):
        raise ForbiddenAddress(f"{host} is not a public address")
    return addresses


@dataclass
class Transfer:
    """One request. `trusted` means that it connects to the user's endpoint or proxy."""

    trusted: bool
    connection: socket.socket | None = None
    expired: bool = False

    def expire(self) -> None:
        self.expired = True
        if self.connection is not None:
            with suppress(OSError):  # beneath any TLS layer, which is not safe to touch from this thread
                socket.socket.shutdown(self.connection, socket.SHUT_RDWR)


@contextmanager
def transfer(trusted: bool, seconds: float) -> Iterator[Transfer]:
    """Guards this thread's request, and cuts it off after `seconds` however slowly it drips."""
    _current.transfer = current = Transfer(trusted)
    watchdog = threading.Timer(seconds, current.expire)
    watchdog.daemon = True
    watchdog.start()
    try:
        yield current
    finally:
        watchdog.cancel()


class _Guarded(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        """Connect to the very address that was checked, so that a second look-up cannot answer otherwise."""
        if _current.transfer.trusted:
            return super()._new_conn()
        try:
            *others, last = public_addresses(self.host, self.port)
            for address in others:
                with suppress(OSError):
                    return create_connection((address, self.port), self.timeout, None, self.socket_options)
            return create_connection((last, self.port), self.timeout, None, self.socket_options)
        except socket.gaierror as error:
            raise NameResolutionError(self.host, self, error) from error
        except TimeoutError as error:
            raise ConnectTimeoutError(self, "timed out") from error
        except OSError as error:
            raise NewConnectionError(self, str(error)) from error

    def getresponse(self) -> Any:
        is_wrapped = isinstance(self.sock, SSLTransport)  # TLS within a proxy's TLS
        _current.transfer.connection = self.sock.socket if is_wrapped else self.sock  # type: ignore[union-attr]
        if _current.transfer.expired:
            raise TimeoutError
        return super().getresponse()


class _GuardedTls(_Guarded, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Guarded


class _TlsPool(HTTPSConnectionPool):
    ConnectionCls = _GuardedTls


class GuardedAdapter(HTTPAdapter):
    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, **options)
        self.poolmanager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **options)
        if not proxy.lower().startswith("socks"):
            manager.pool_classes_by_scheme = {"http": _Pool, "https": _TlsPool}
        return manager
