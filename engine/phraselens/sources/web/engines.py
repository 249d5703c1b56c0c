"""The search services. An engine is only its request and its reply parser."""

import html
import json
import logging
import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple
from urllib.parse import urlencode, urljoin

from bs4 import BeautifulSoup
from icrawler import Parser

from phraselens.errors import UsageError
from phraselens.sources.web.http import Reply, WebError
from phraselens.sources.web.options import WebOptions

log = logging.getLogger("phraselens")
_QUOTES = re.compile('["\u201c\u201d\u201e\u201f\u00ab\u00bb\\\\]')


class Hit(NamedTuple):
    url: str
    thumbnail: str = ""
    page: str = ""
    title: str = ""
    description: str = ""
    licence: str = ""


class Page(NamedTuple):
    """`trouble` says why it may lack hits, so that too few of them are no answer."""

    hits: list[Hit]
    is_last: bool
    trouble: str = ""


class Engine(Parser, ABC):
    origin = ""
    rate = 1.0  # requests a second, where the service publishes no limit
    connections, downloads = 4, 8
    enforces_quotes = False
    has_false_empties = False
    block_redirects: tuple[str, ...] = ()
    advice = "Wait and run the command again, or lower --rate."

    def __init__(self, options: WebOptions) -> None:
        super().__init__(thread_num=1, signal=None, session=None)
        self.options = options
        self.base = (options.endpoint or self.origin).rstrip("/")

    @property
    def scope(self) -> str:
        """What besides the query can change an answer."""
        return self.base

    @property
    def scopes_read(self) -> list[str]:
        """Those whose stored searches serve this run. The last counts most."""
        return [self.scope]

    @abstractmethod
    def request(self, query: str, page: int) -> str:
        """The URL of a page of results, counted from 0."""

    @abstractmethod
    def parse(self, response: Reply) -> Page:
        """Raises WebError for a block or an error, and any other exception for a reply of unknown shape."""


def _quoted(query: str) -> str:
    return '"' + " ".join(_QUOTES.sub(" ", query).split()) + '"'


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


class Bing(Engine):
    origin = "https://www.bing.com"
    has_false_empties = True
    _COUNT = 35

    def request(self, query: str, page: int) -> str:
        first = 1 + page * self._COUNT
        parameters = {"q": _quoted(query), "async": 1, "first": first, "count": self._COUNT, "adlt": "strict"}
        return f"{self.base}/images/async?{urlencode(parameters)}"

    def parse(self, response: Reply) -> Page:
        if not response.content.strip():
            return Page([], is_last=True)
        soup = BeautifulSoup(response.content, "lxml", from_encoding="utf-8")
        links = soup.select("a.iusc[m]")
        if not links and not soup.select(".dg_b, .dgControl"):
            raise WebError("the reply is not a page of results; it may be a block", passing=False)
        return Page([self._hit(json.loads(str(link["m"]))) for link in links], is_last=not links)

    @staticmethod
    def _hit(fields: dict[str, Any]) -> Hit:
        title, description = (re.sub("[\ue000\ue001]", "", _text(fields.get(name))) for name in ("t", "desc"))
        return Hit(_text(fields["murl"]), _text(fields.get("turl")), _text(fields.get("purl")), title, description)


class Commons(Engine):
    origin = "https://commons.wikimedia.org"
    connections, downloads = 1, 2
    advice = "Wait and run the command again, with --contact set to your e-mail address."
    _COUNT = 40
    _MAX_QUERY = 300
    _DESCRIPTIONS = ("ObjectName", "ImageDescription", "Categories")

    def __init__(self, options: WebOptions) -> None:
        super().__init__(options)
        self.rate = (200 if options.contact else 10) / 60

    def request(self, query: str, page: int) -> str:
        # CirrusSearch reads * and ? as wildcards. Only it knows `filetype:`, and other wikis may lack it.
        search = ("" if self.options.endpoint else "filetype:bitmap|drawing ") + _quoted(re.sub("[*?~]", " ", query))
        if len(search) > self._MAX_QUERY:
            raise UsageError(f"the query is over the service's limit of {self._MAX_QUERY} characters")
        parameters = {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "generator": "search",
            "gsrnamespace": 6,
            "gsrsearch": search,
            "gsrwhat": "text",
            "gsrprop": "snippet",
            "gsrlimit": self._COUNT,
            "gsroffset": page * self._COUNT,
            "prop": "imageinfo|revisions",
            "rvprop": "content",  # the metadata is in one language only, and a snippet can miss the match
            "rvslots": "main",
            "iiprop": "url|size|mime|extmetadata",
            "iiextmetadatafilter": "|".join(("LicenseShortName", *self._DESCRIPTIONS)),
            "iiurlwidth": 500,  # at 330, a landscape photo is lower than the model's 224 pixels
            "maxlag": 5,
        }
        api = self.base if self.base.endswith("/api.php") else f"{self.base}/w/api.php"
        return f"{api}?{urlencode(parameters)}"

    def parse(self, response: Reply) -> Page:
        reply = json.loads(response.content)
        if "error" in reply:
            code = str(reply["error"].get("code"))
            passing = any(mark in code for mark in ("maxlag", "ratelimited", "busy", "backend", "readonly"))
            raise WebError(f"the service answered with the error {code!r}", passing, response.wait)
        if "query" not in reply and ("batchcomplete" not in reply or "search" in reply.get("warnings", {})):
            raise WebError("the reply has neither results nor a sign that the search ran", passing=False)
        pages = sorted(reply.get("query", {}).get("pages", []), key=lambda page: page["index"])
        return Page([*map(self._hit, pages)], is_last="gsroffset" not in reply.get("continue", {}))

    def _hit(self, page: dict[str, Any]) -> Hit:
        """A file that is not an image is a hit without a URL: the phrase matched, but there is nothing to fetch."""
        info = (page.get("imageinfo") or [{}])[0]
        metadata = {name: _text(entry.get("value")) for name, entry in (info.get("extmetadata") or {}).items()}
        name = re.sub(r"^\w+:|\.\w+$", "", page["title"]).replace("_", " ")
        wikitext = (page.get("revisions") or [{}])[0].get("slots", {}).get("main", {}).get("content")
        fields = [name, _text(page.get("snippet")), _text(wikitext)]
        fields += [metadata.get(field, "") for field in self._DESCRIPTIONS]
        description = html.unescape(re.sub("<[^<>]*>", "", "|".join(fields))).replace("|", "\n\n")
        if not info.get("mime", "image/").startswith("image/") or "djvu" in info.get("mime", ""):
            return Hit("", description=description)
        url, thumbnail, link = (_text(info.get(name)) for name in ("url", "thumburl", "descriptionurl"))
        return Hit(url or thumbnail, thumbnail, link, page["title"], description, metadata.get("LicenseShortName", ""))


class Searxng(Engine):
    has_false_empties = True
    advice = "If it answers 403, list json under search.formats in its settings.yml; else check --engines."
    _DEFAULT, _WITHOUT_SAFE_SEARCH = "duckduckgo images", "bing images"

    def __init__(self, options: WebOptions) -> None:
        if not options.endpoint:
            raise UsageError("--source searxng needs the --endpoint of your instance, such as http://localhost:8888.")
        super().__init__(options)
        self.base = self.base.removesuffix("/search")
        names = sorted(name.strip() for name in (options.engines or self._DEFAULT).split(","))
        self.engines = ",".join(names)
        if self._WITHOUT_SAFE_SEARCH in names:
            log.warning("SearXNG's engine %r ignores safe search.", self._WITHOUT_SAFE_SEARCH)

    @property
    def scope(self) -> str:
        return f"{self.base} {self.engines}"

    @property
    def scopes_read(self) -> list[str]:
        """Stores and packs of format 1 had both engines by default."""
        earlier = [] if self.options.engines else [f"{self.base} {self._WITHOUT_SAFE_SEARCH},{self._DEFAULT}"]
        return [*earlier, self.scope]

    def request(self, query: str, page: int) -> str:
        plain = re.sub(r"(?<!\S)[!:<]+", "", _QUOTES.sub(" ", query))  # these start commands, even inside quotes
        parameters = {
            "q": _quoted(plain),
            "format": "json",
            "engines": self.engines,
            "language": "all",  # or it follows Accept-Language
            "safesearch": 2,
            "pageno": page + 1,
        }
        return f"{self.base}/search?{urlencode(parameters)}"

    def parse(self, response: Reply) -> Page:
        reply, hits = json.loads(response.content), []
        for result in reply["results"]:
            links = (_text(result.get(name)) for name in ("img_src", "thumbnail_src", "url"))
            url, thumbnail, page = (link and urljoin(response.url, link) for link in links)
            hits.append(Hit(url, thumbnail, page, _text(result.get("title")), _text(result.get("content"))))
        if hits and not any(hit.url for hit in hits):  # it falls back on web search for names that it does not know
            raise WebError(f"no result has an image, so it may not know --engines {self.engines!r}", passing=False)
        down = "; ".join(": ".join(entry[:2]) for entry in reply.get("unresponsive_engines", ()))
        return Page(hits, is_last=not hits, trouble=down and f"its engines did not all answer ({down})")


class Google(Engine):
    origin = "https://www.google.com"
    rate, connections = 0.5, 1
    enforces_quotes = True
    block_redirects = ("/sorry", "//consent.google.")
    advice = "Google blocks plain clients. Use --source commons, bing or searxng."
    _URL_WITH_SIZE = r'\[("https?:[^"]+"),\d+,\d+\]'

    def request(self, query: str, page: int) -> str:
        paper = {"as_epq": _quoted(query)[1:-1], "tbm": "isch", "pws": 0, "oe": "utf-8", "hl": "en", "gws_rd": "cr"}
        return f"{self.base}/search?{urlencode(paper | {'safe': 'active'})}"

    def parse(self, response: Reply) -> Page:
        markup = response.content.decode(errors="replace")
        soup = BeautifulSoup(markup, "lxml")
        # Without a match for the quoted phrase, Google says so and shows other images.
        if re.search("did not match any|No results found for", soup.get_text()):
            return Page([], is_last=True)
        records = (json.loads(node.get_text()) for node in soup.select("div.rg_meta"))  # the format of the paper's day
        hits = [Hit(*(_text(record.get(name)) for name in ("ou", "tu", "ru", "pt"))) for record in records]
        pairs = re.findall(rf"{self._URL_WITH_SIZE},\s*{self._URL_WITH_SIZE}", markup)
        if hits := hits or [Hit(json.loads(url), json.loads(thumbnail)) for thumbnail, url in pairs]:
            return Page(hits, is_last=True)
        if "/httpservice/retry/enablejs" in markup or "recaptcha" in markup:
            raise WebError("blocked: Google asks for JavaScript or a CAPTCHA", passing=False)
        raise WebError("the reply is not a page of results", passing=False)


ENGINES: dict[str, type[Engine]] = {"bing": Bing, "commons": Commons, "searxng": Searxng, "google": Google}
