"""The search services. An engine is only its request and its reply parser."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any, NamedTuple
from urllib.parse import urlencode, urljoin

from bs4 import BeautifulSoup
from icrawler import Parser

from phraselens.errors import UsageError
from phraselens.sources.web.http import Reply, WebError
from phraselens.sources.web.options import WebOptions

_QUOTES = re.compile('["\u201c\u201d\u201e\u201f\u00ab\u00bb\\\\]')


class Hit(NamedTuple):
    url: str
    thumbnail: str = ""
    page: str = ""
    title: str = ""
    description: str = ""
    licence: str = ""


class Page(NamedTuple):
    hits: list[Hit]
    is_last: bool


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
    enforces_quotes = True
    advice = "Wait and run the command again, with --contact set to your e-mail address."
    _COUNT = 40
    _MAX_QUERY = 300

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
            "gsrlimit": self._COUNT,
            "gsroffset": page * self._COUNT,
            "prop": "imageinfo",
            "iiprop": "url|size|mime|extmetadata",
            "iiextmetadatafilter": "LicenseShortName",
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
        hits = [self._hit(page["title"], (page.get("imageinfo") or [{}])[0]) for page in pages]
        return Page(hits, is_last="gsroffset" not in reply.get("continue", {}))

    @staticmethod
    def _hit(title: str, info: dict[str, Any]) -> Hit:
        """A file that is not an image is a hit without a URL: the phrase matched, but there is nothing to fetch."""
        if not info.get("mime", "image/").startswith("image/") or "djvu" in info.get("mime", ""):
            return Hit("")
        licence = (info.get("extmetadata") or {}).get("LicenseShortName", {}).get("value")
        url, thumbnail, page = (_text(info.get(name)) for name in ("url", "thumburl", "descriptionurl"))
        return Hit(url or thumbnail, thumbnail, page, title, licence=_text(licence))


class Searxng(Engine):
    advice = "If it answers 403, list json under search.formats in its settings.yml; else try other --engines."

    def __init__(self, options: WebOptions) -> None:
        if not options.endpoint:
            raise UsageError("--source searxng needs the --endpoint of your instance, such as http://localhost:8888.")
        super().__init__(options)
        self.base = self.base.removesuffix("/search")
        names = (options.engines or "bing images,duckduckgo images").split(",")
        self.engines = ",".join(sorted(name.strip() for name in names))

    @property
    def scope(self) -> str:
        return f"{self.base} {self.engines}"

    def request(self, query: str, page: int) -> str:
        plain = re.sub(r"(?<!\S)[!:<]+", "", _QUOTES.sub(" ", query))  # these start commands, even inside quotes
        parameters = {
            "q": _quoted(plain),
            "format": "json",
            "engines": self.engines,
            "safesearch": 2,
            "pageno": page + 1,
        }
        return f"{self.base}/search?{urlencode(parameters)}"

    def parse(self, response: Reply) -> Page:
        reply = json.loads(response.content)
        if not reply["results"] and (down := reply.get("unresponsive_engines")):
            raise WebError(f"its engines did not answer ({'; '.join(': '.join(entry[:2]) for entry in down)})", False)
        hits = []
        for result in reply["results"]:
            links = (_text(result.get(name)) for name in ("img_src", "thumbnail_src", "url"))
            url, thumbnail, page = (link and urljoin(response.url, link) for link in links)
            hits.append(Hit(url, thumbnail, page, _text(result.get("title")), _text(result.get("content"))))
        return Page(hits, is_last=not hits)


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
        html = response.content.decode(errors="replace")
        soup = BeautifulSoup(html, "lxml")
        # Without a match for the quoted phrase, Google says so and shows other images.
        if re.search("did not match any|No results found for", soup.get_text()):
            return Page([], is_last=True)
        records = (json.loads(node.get_text()) for node in soup.select("div.rg_meta"))  # the format of the paper's day
        hits = [Hit(*(_text(record.get(name)) for name in ("ou", "tu", "ru", "pt"))) for record in records]
        pairs = re.findall(rf"{self._URL_WITH_SIZE},\s*{self._URL_WITH_SIZE}", html)
        if hits := hits or [Hit(json.loads(url), json.loads(thumbnail)) for thumbnail, url in pairs]:
            return Page(hits, is_last=True)
        if "/httpservice/retry/enablejs" in html or "recaptcha" in html:
            raise WebError("blocked: Google asks for JavaScript or a CAPTCHA", passing=False)
        raise WebError("the reply is not a page of results", passing=False)


ENGINES: dict[str, type[Engine]] = {"bing": Bing, "commons": Commons, "searxng": Searxng, "google": Google}
