"""What a user can set about web searches."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from phraselens.errors import UsageError


@dataclass(frozen=True)
class WebOptions:
    """`rate` is search requests a second, with 0 for no limit. It and `connections` default to the service's own.

    `contact` defaults to `$PHRASELENS_CONTACT`. `max_queries` is a budget for each run, such as one call of an
    `Extractor`.
    """

    endpoint: str | None = None
    engines: str | None = None
    contact: str | None = None
    rate: float | None = None
    connections: int | None = None
    timeout: float | None = None
    refresh: bool = False
    max_queries: int | None = None

    def __post_init__(self) -> None:
        if self.endpoint is not None and not _is_plain_url(self.endpoint):
            raise UsageError("--endpoint must look like http://host:port or https://host/path, with no user or query.")
        if self.contact is not None and not (self.contact.isascii() and self.contact.isprintable()):
            raise UsageError("--contact must be an e-mail address or a URL, in ASCII.")
        if not all((number or 0) >= 0 for number in (self.rate, self.max_queries, self.connections, self.timeout)):
            raise UsageError("--rate, --max-queries, --connections and --timeout cannot be negative.")


def _is_plain_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_bare = not (parts.username or parts.query or parts.fragment)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and is_bare
    except ValueError:
        return False
