"""The pictures in an article's HTML, without the icons, flags and boxes around it."""

import io
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from lxml import etree
from PIL import Image

_LEAST_SIDE = 60
_FURNITURE = re.compile(
    r"\b(navbox|vertical-navbox|sidebar|[acfiot]mbox|mbox-image|metadata|sistersitebox|side-box|portal\w*|flagicon"
    r"|noviewer|noprint|locmap|mw-kartographer-map|mwe-math\S*|tex|stub|hatnote)\b"
)
_FURNITURE_FILE = re.compile(
    r"\b(icons?|favicon|badge|button|spacer|placeholder|ambox|nuvola|crystal clear|question book|commons logo"
    r"|wik\w+ logo|location map|locator map|no image|signature|ribbon bar)\b",
    re.IGNORECASE,
)
_FLAG = re.compile(r"\bflag (of|map)\b|\bensign of\b", re.IGNORECASE)
_FRAME = re.compile(r"\b(thumbinner|thumb|tsingle|gallerybox)\b")
_CAPTION = etree.XPath(
    ".//figcaption | .//*[contains(@class, 'thumbcaption') or contains(@class, 'gallerytext')"
    " or contains(@class, 'infobox-caption')]"
)
_PROSE = etree.XPath(".//text()[not(ancestor::sup or ancestor::style or ancestor::script)]")
_SIZE_PREFIX = re.compile(r"^(lossy-|lossless-)?(page\d+-)?(lang\w+-)?\d+px-+")
_SUFFIXES = re.compile(r"(\.(jpe?g|png|webp|gif|tiff?|svg|bmp|avif|pdf|djvu|html?))+$", re.IGNORECASE)
_WORD_JOINT = re.compile(r"_|(?<=[a-z])(?<!Mc)(?<!Mac)(?=[A-Z][a-z])|(?<=[A-Za-z]{3})(?=\d)")


class Figure(NamedTuple):
    """`path` is within the ZIM file. One that `may_lead` stands above the first heading."""

    path: str
    texts: list[str]
    may_lead: bool
    has_size: bool


def figures_of(html: bytes, path: str, title: str) -> Iterator[Figure]:
    if b"<img" not in html or (page := etree.HTML(html, etree.HTMLParser(encoding="utf-8"))) is None:
        return
    may_lead = True
    for element in page.iter("img", "h2"):
        if element.tag == "h2":
            may_lead = may_lead and "toc" in element.get("id", "")  # the table of contents has a heading too
            continue
        sides = [int(side) for side in map(element.get, ("width", "height")) if side and side.isdecimal()]
        address = unquote(re.split(r"[?#]", element.get("data-src") or element.get("src") or "")[0])
        if min(sides, default=_LEAST_SIDE) < _LEAST_SIDE or _is_furniture(element, file_title(address), title):
            continue
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), address)).lstrip("/")
        alt = element.get("alt", "")
        texts = [_caption_of(element), file_title(alt) if _SUFFIXES.search(alt) else alt]
        yield Figure(target, texts, may_lead, bool(sides))


def file_title(path: str) -> str:
    """The words in a file's name."""
    name = _SUFFIXES.sub("", _SIZE_PREFIX.sub("", posixpath.basename(unquote(path))))
    return "" if re.fullmatch(r"[0-9a-f]{32,}", name) else _WORD_JOINT.sub(" ", name)


def is_large(data: bytes) -> bool:
    try:
        return min(Image.open(io.BytesIO(data)).size) >= _LEAST_SIDE
    except Exception:  # Pillow's plugins raise nearly every type on damaged files
        return False


def _is_furniture(image: Any, name: str, title: str) -> bool:
    """A flag or an icon belongs only in the article that is about it."""
    name = name.replace("-", " ")
    if (kind := _FLAG.search(name) or _FURNITURE_FILE.search(name)) and kind[0].lower() not in title.lower():
        return True
    inside = (element for element in (image, *image.iterancestors()) if element.tag not in ("body", "html"))
    return any(own.tag in ("nav", "footer") or _FURNITURE.search(own.get("class", "")) for own in inside)


def _caption_of(image: Any) -> str:
    for frame in image.iterancestors():
        if (frame.tag == "figure" or _FRAME.search(frame.get("class", ""))) and (captions := _CAPTION(frame)):
            return _text_of(captions[0])
        if frame.tag == "td":  # in an infobox, what shares the picture's cell is its caption
            tables = (table.get("class", "") for table in frame.iterancestors("table"))
            return _text_of(frame) if any("infobox" in kinds for kinds in tables) else ""
    return ""


def _text_of(element: Any) -> str:
    for line_break in element.iter("br", "div", "p", "li"):
        line_break.text = f" {line_break.text or ''}"
    return " ".join("".join(_PROSE(element)).split())
