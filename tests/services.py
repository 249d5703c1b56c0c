"""A loopback server that speaks each search service's format and serves real image bytes."""

import gzip
import html
import io
import json
import random
import threading
import time
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

from PIL import Image

CAPTCHA = b'<html><body><form><div class="g-recaptcha"></div></form>Unusual traffic</body></html>'


@cache
def picture(name, side=256):
    """A JPEG in the colour that the name starts with, and different for every name."""
    image = Image.new("RGB", (side, side), name.split("-")[0])
    image.paste(Image.frombytes("RGB", (16, 16), random.Random(name).randbytes(768)))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG")
    return buffer.getvalue()


class Service(ThreadingHTTPServer):
    """`catalogue` maps a query to image names or URLs. `faults` maps a query or image name to first replies."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, catalogue=None, delay=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.catalogue = {"red panda": ["red-panda"]} | (catalogue or {})
        self.faults, self.delays, self.titles, self.delay = {}, {}, {}, delay
        self.thumbnail_side = 256
        self.searches, self.downloads, self.requests = [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""

    def names(self, query):
        return self.catalogue.get(query, [])

    def hits(self, query):
        for name in self.names(query):
            url, thumbnail = (
                name if ":" in name else f"{self.url}/{size}/{quote(name)}.jpg" for size in ("full", "small")
            )
            yield url, thumbnail, f"{self.url}/page/{quote(name)}", self.titles.get(name, f"Photo: {query.upper()}!")


def _bing(hits, parameters):
    first = int(parameters.get("first", 1)) - 1
    records = (
        {"murl": u, "turl": t, "purl": p, "t": f"\ue000{title}\ue001"}
        for u, t, p, title in hits[max(first, 0) : first + 35]
    )
    links = (html.escape(json.dumps(record, separators=(",", ":"))) for record in records)
    return "".join(f'<div class="imgpt"><a class="iusc" m="{link}"></a></div>' for link in links)


def _commons(hits, parameters):
    licence = {"LicenseShortName": {"value": "CC0"}}
    pages = [
        {
            "index": rank,
            "title": title,
            "imageinfo": [{"url": u, "thumburl": t, "descriptionurl": p, "extmetadata": licence}],
        }
        for rank, (u, t, p, title) in enumerate(hits, 1)
    ]
    return json.dumps({"batchcomplete": True} | ({"query": {"pages": pages[::-1]}} if pages else {}))


def _searxng(hits, parameters):
    results = [{"img_src": u, "thumbnail_src": t, "url": p, "title": "", "content": title} for u, t, p, title in hits]
    return json.dumps({"results": results if parameters["pageno"] == "1" else [], "unresponsive_engines": []})


def _google(hits, parameters):
    data = ",".join(f"[{json.dumps(t)},256,256],[{json.dumps(u)},512,512]" for u, t, _, _ in hits)
    return f"<html><script>show([{data}])</script>{'' if hits else 'Your search did not match any documents.'}</html>"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        service, url = self.server, urlsplit(self.path)
        parameters = {name: values[0] for name, values in parse_qs(url.query).items()}
        service.requests.append((self.path, dict(self.headers), time.monotonic()))
        is_image = url.path.endswith(".jpg")
        if is_image:
            key = unquote(url.path.rpartition("/")[2][:-4])
            service.downloads.append(unquote(url.path))
        else:
            key = (parameters.get("q") or parameters.get("gsrsearch") or parameters.get("as_epq", "")).strip('"')
            service.searches.append(key)
        time.sleep(service.delays.get(key, service.delay))
        if faults := service.faults.get(key) or service.faults.get("*"):
            fault = faults.pop(0)
            return getattr(self, fault)() if isinstance(fault, str) else self.send(*fault)
        if is_image:
            return self.send(200, picture(key, service.thumbnail_side if "/small/" in url.path else 512))
        by_path = {"/images/async": _bing, "/images/search": _bing, "/w/api.php": _commons}
        render = by_path.get(url.path) or (_google if "as_epq" in parameters else _searxng)
        return self.send(200, render(list(service.hits(key)), parameters).encode())

    do_HEAD = do_GET

    def send(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def stream(self, head, piece, pause=0.0):
        self.close_connection = True
        deadline = time.monotonic() + 20
        with suppress(OSError):
            self.wfile.write(head)
            while time.monotonic() < deadline:
                self.wfile.write(piece)
                time.sleep(pause)

    def endless(self):
        self.stream(b"HTTP/1.0 200 OK\r\n\r\n", b"x" * 65536)

    def dripping(self):
        self.stream(b"HTTP/1.0 200 OK\r\n\r\n", b"x", 0.05)

    def dripping_headers(self):
        self.stream(b"HTTP/1.0 200 OK\r\nX-Slow: ", b"x", 0.05)

    def endless_redirect(self):
        self.stream(b"HTTP/1.0 302 Found\r\nLocation: /small/blue-moved.jpg\r\n\r\n", b"x" * 65536)

    def inflating(self):
        self.send(200, gzip.compress(picture("red-bomb") + bytes(40 << 20), 1), {"Content-Encoding": "gzip"})

    def cut_off(self):
        self.close_connection = True
        self.send(200, picture("red-cut")[:500], {"Content-Length": 5000})
