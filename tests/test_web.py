import json
import time
from itertools import pairwise
from urllib.parse import parse_qs, urlsplit

import pytest

import phraselens
from helpers import ColourLabeler, by_paper, lines, python, run, sha
from phraselens import Failure, WebOptions, open_source
from phraselens.sources.web import addresses
from phraselens.sources.web.addresses import is_public
from phraselens.sources.web.engines import ENGINES
from services import CAPTCHA, Service

FIVE = [f"red-{n}" for n in range(5)]


@pytest.fixture
def web(service, store):
    def opened(name="bing", offline=False, **options):
        return open_source(
            name, store, web=WebOptions(**{"endpoint": service.url, "rate": 0} | options), offline=offline
        )

    return opened


def one(source, query, depth=5):
    [answer] = source.search([query], depth)
    return answer


def hashes(*names):
    return tuple(map(sha, names))


@pytest.mark.parametrize("name", ENGINES)
def test_rank_order_survives_uneven_delays_and_answers_are_stored(service, web, name):
    service.catalogue["big mac"] = [*FIVE, "red-5"]
    service.delays = {"red-0": 0.3, "red-2": 0.15}
    assert (one(web(name), "big mac").images, one(web(name), "no such")) == (hashes(*FIVE), phraselens.Hits())
    assert sorted(service.downloads) == [f"/small/{image}.jpg" for image in FIVE]
    service.requests.clear()
    assert (one(web(name), "big mac", 3).images, one(web(name), "no such", 20).images) == (hashes(*FIVE[:3]), ())
    assert not service.requests
    assert len(one(web(name), "big mac", 6).images) == 6


@pytest.mark.parametrize("name", ENGINES)
def test_queries_arrive_as_typed(service, web, store, name):
    queries = {
        "AT&T": "at&t",
        "C# book": "c# book",
        "C++ book": "c++ book",
        'say "hi': "say hi",
        "काला कुत्ता": "काला कुत्ता",
    }
    service.catalogue |= {query: [f"red-{n}"] for n, query in enumerate(queries.values())}
    results = by_paper(web(name), model=ColourLabeler(), store=store).extract(queries)
    assert [result.concepts[0].images for result in results] == [hashes(image) for image in FIVE]
    assert set(service.searches) == set(queries.values())


def test_the_requests_to_the_real_services():
    def request(name, query, **options):
        url = urlsplit(ENGINES[name](WebOptions(**options)).request(query, 0))
        return url, {key: value for key, [value] in parse_qs(url.query).items()}

    papers = "https://www.google.com/search?as_epq=big+mac&tbm=isch&pws=0&oe=utf-8&hl=en&gws_rd=cr"
    assert request("google", "big mac")[0].geturl() == f"{papers}&safe=active"
    assert request("bing", "big mac")[1]["adlt"] == "strict"
    assert request("commons", "big? mac")[1]["gsrsearch"] == 'filetype:bitmap|drawing "big mac"'
    assert request("searxng", 'a !!g :de <3 "!b', endpoint="http://localhost")[1]["q"] == '"a g de 3 b"'
    assert (ENGINES["commons"](WebOptions()).rate, ENGINES["commons"](WebOptions(contact="me")).rate) == (
        10 / 60,
        200 / 60,
    )


def test_a_hit_keeps_its_credit_and_a_small_thumbnail_gives_way(service, web):
    service.catalogue["big mac"], service.thumbnail_side = ["red-0"], 100
    source = web("commons", contact="me@example.org")
    assert one(source, "big mac").images == (sha("red-0", 512),)
    [hit] = source.stored(["big mac"], 5)["big mac"].hits
    assert (hit["licence"], hit["page"], hit["title"]) == ("CC0", f"{service.url}/page/red-0", "Photo: BIG MAC!")
    assert service.requests[0][1]["User-Agent"] == f"phraselens/{phraselens.__version__} (me@example.org)"


@pytest.mark.parametrize("name", ["bing", "commons", "searxng"])
def test_a_hit_must_hold_the_phrase(service, web, name):
    service.catalogue["big mac"], service.titles["red-0"] = FIVE[:2], "a big macaw"
    assert one(web(name), "big mac").images == hashes("red-1")


def test_further_pages(service, web):
    service.catalogue["big mac"] = [f"red-{n}" for n in range(40)]
    assert one(web(), "big mac", 38).images == hashes(*service.catalogue["big mac"][:38])


@pytest.mark.parametrize("fault", [(404,), (200, b"<html>"), "endless", "dripping", "inflating"])
def test_an_unusable_image_gives_way_to_the_next(service, web, fault):
    service.catalogue["big mac"], service.faults["red-0"] = [*FIVE, "red-5"], [fault] * 2
    assert one(web(timeout=1), "big mac").images == hashes(*FIVE[1:], "red-5")


def test_a_redirects_body_is_not_read(service, web):
    service.catalogue["big mac"], service.faults["red-0"] = ["red-0"], ["endless_redirect"]
    assert one(web(timeout=2), "big mac").images == hashes("blue-moved")


@pytest.mark.parametrize(
    ("name", "key", "fault"),
    [
        ("bing", "big mac", (429,)),
        ("bing", "big mac", (200, CAPTCHA)),
        ("bing", "big mac", "endless"),
        ("bing", "big mac", "dripping_headers"),
        ("bing", "red-3", (503,)),
        ("bing", "red-3", "cut_off"),
        ("google", "big mac", (200, CAPTCHA)),
        ("google", "big mac", (200, b'<a href="/httpservice/retry/enablejs">')),
        ("google", "big mac", (302, b"", {"Location": "/sorry/index"})),
        ("commons", "big mac", (200, b'{"error": {"code": "maxlag"}}', {"Retry-After": 0})),
        ("commons", "big mac", (200, b"{}")),
        ("searxng", "big mac", (403,)),
        ("searxng", "big mac", (200, b'{"results": [], "unresponsive_engines": [["bing images", "CAPTCHA"]]}')),
        ("searxng", "big mac", (200, b"[]")),
    ],
)
def test_a_failure_is_not_an_answer_and_only_it_is_asked_again(service, web, store, name, key, fault):
    def statuses():
        extractor = by_paper(web(name, timeout=1), model=ColourLabeler(), store=store)
        return [result.status for result in extractor.extract(["Big Mac", "red panda"])]

    service.catalogue["big mac"], service.faults[key] = FIVE, [fault] * 9
    assert statuses() == ["incomplete", "ok"]
    service.faults, service.searches = {}, []
    assert statuses() == ["ok", "ok"]
    assert set(service.searches) == {"big mac"}


@pytest.mark.parametrize(("name", "empty"), [("bing", (200,)), ("searxng", (200, b'{"results": []}'))])
def test_false_empties(service, web, name, empty):
    service.catalogue["big mac"], service.faults["big mac"] = FIVE, [empty]
    assert one(web(name), "big mac").images == hashes(*FIVE)
    service.faults["*"] = [empty] * 9
    assert isinstance(one(web(name), "ice cream"), Failure)


@pytest.mark.parametrize("fault", [(403,), (200, CAPTCHA), "dripping", (503,)])
def test_a_search_whose_downloads_are_all_refused_is_asked_again(service, web, fault):
    service.catalogue["big mac"], service.faults = FIVE[:2], {image: [fault] * 9 for image in FIVE}
    source = web(timeout=0.5)
    assert isinstance(one(source, "big mac"), Failure)
    service.faults = {}
    assert one(source, "big mac").images == hashes(*FIVE[:2])


def test_dead_links_are_an_answer_but_format_1s_missing_images_are_not(service, web):
    service.catalogue["big mac"], service.faults["red-0"] = ["red-0"], [(404,)] * 2
    source = web()
    assert one(source, "big mac") == one(web(offline=True), "big mac") == phraselens.Hits((), 1)
    source.table.put(source.stored(["big mac"], 5)["big mac"]._replace(refusals_checked=False))
    assert isinstance(one(web(offline=True), "big mac"), Failure)
    assert one(web(), "big mac").images == hashes("red-0")


def test_an_image_that_always_fails_is_given_up(service, web):
    service.catalogue |= {"big mac": [*FIVE, "red-5"], "few": FIVE[:3]}
    service.faults["red-0"] = [(503,)] * 99
    assert one(web(), "big mac").images == hashes(*FIVE[1:], "red-5")
    assert isinstance(one(web(), "few"), Failure)
    assert one(web(), "few").images == one(web(offline=True), "few").images == hashes(*FIVE[1:3])


def test_an_image_hosts_pause_holds_back_only_that_host(service, store, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    with Service() as busy:
        busy.faults["*"] = [(429, b"", {"Retry-After": 3600})] * 9
        service.catalogue |= {query: [f"{busy.url}/small/blue-{query}.jpg", *FIVE] for query in "abc"}
        source = open_source("commons", store, web=WebOptions(service.url, rate=0))
        assert [answer.images for answer in source.search(list("abc"), 5)] == [hashes(*FIVE)] * 3
        assert len(busy.requests) == 1 and not source.stopped


def test_searxng_with_an_engine_down_or_unknown(service, web):
    def reply(results, **more):
        return [(200, json.dumps({"results": results, **more}).encode())]

    hits = [{"img_src": f"{service.url}/small/{name}.jpg", "title": "big mac"} for name in FIVE]
    down = {"unresponsive_engines": [["duckduckgo images", "timeout"]]}
    service.faults["big mac"] = reply(hits[:2], **down)
    assert "timeout" in one(web("searxng"), "big mac").reason
    service.faults["big mac"] = reply([{"url": f"{service.url}/page", "title": "big mac"}])
    assert "--engines" in one(web("searxng", engines="bing imagse"), "big mac").reason
    service.faults["big mac"] = reply(hits, **down)
    assert one(web("searxng"), "big mac").images == hashes(*FIVE)
    path, headers, _ = service.requests[0]
    assert headers["Accept-Language"] and "bing" not in path


def test_searxngs_earlier_default_still_serves(service, web):
    service.catalogue["big mac"] = FIVE
    one(web("searxng", engines="bing images,duckduckgo images"), "big mac")
    assert one(web("searxng", offline=True), "big mac").images == hashes(*FIVE)


def test_commons_looks_in_names_and_descriptions(service, web):
    def page(rank, title, **metadata):
        about = {name: {"value": value} for name, value in metadata.items()}
        return {
            "index": rank,
            "title": title,
            "imageinfo": [{"url": f"{service.url}/small/red-{rank}.jpg", "extmetadata": about}],
        }

    pages = [
        page(0, "File:Big_Mac.jpg"),
        page(1, "File:Burger.jpg", ImageDescription="A <a href='x'>Big</a> Mac"),
        page(2, "File:Burger.jpg", Categories="Too big|Mac computers"),
    ]
    service.faults["big mac"] = [(200, json.dumps({"query": {"pages": pages}}).encode())]
    assert one(web("commons"), "big mac").images == hashes(*FIVE[:2])


def test_retry_after_and_the_rate_are_kept(service, web):
    service.faults["a"] = [(429, b"", {"Retry-After": 1})]
    assert not any(isinstance(answer, Failure) for answer in web("commons", rate=10).search(list("abcd"), 5))
    gaps = [later[2] - earlier[2] for earlier, later in pairwise(service.requests)]
    assert gaps[0] > 0.95 and sum(gaps[1:]) > 0.2


@pytest.mark.parametrize(
    ("fault", "most"), [((429, b"", {"Retry-After": 61}), 4), ((403,), 12), ((500,), 30), ("dripping_headers", 10)]
)
def test_a_service_that_keeps_failing_is_left_alone(service, web, fault, most):
    service.faults["*"], source = [fault] * 500, web(timeout=1)
    assert all(isinstance(answer, Failure) for answer in source.search([f"query {n}" for n in range(100)], 5))
    assert source.stopped and len(service.requests) <= most


def test_no_service_stops_the_run_and_says_what_to_do():
    with Service() as gone:
        pass
    done = run(
        "fetch",
        "one two three four five six",
        "--source",
        "commons",
        "--scorer",
        "paper",
        "--endpoint",
        gone.url,
        status=3,
    )
    assert "Check the network" in done.stderr


def test_refresh_replaces_only_on_success(service, web):
    service.catalogue["big mac"] = ["red-0"]
    one(web(), "big mac")
    service.catalogue["big mac"], service.faults["big mac"] = ["red-1"], [(403,)]
    assert isinstance(one(web(refresh=True), "big mac"), Failure)
    assert one(web(), "big mac").images == hashes("red-0")
    assert one(web(refresh=True), "big mac").images == one(web(), "big mac").images == hashes("red-1")


def test_results_cannot_lead_to_other_local_addresses(service, web):
    with Service() as private:
        aliases = [
            f"http://{host}:{private.server_port}/small/blue-0.jpg" for host in ("127.0.0.1", "localhost", "127.1")
        ]
        service.catalogue["big mac"] = [
            *aliases,
            f"http://localhost:{service.server_port}/small/blue-0.jpg",
            "file:///a.jpg",
            *FIVE[:2],
        ]
        service.faults["red-0"] = [(302, b"", {"Location": aliases[0]})] * 2
        assert one(web(), "big mac").images == hashes("red-1")
        assert not private.requests


def test_which_addresses_are_public():
    """A pure function: nothing is connected to."""
    private = [
        "10.0.0.1",
        "192.168.1.1",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1",
        "::ffff:127.0.0.1",
        "64:ff9b::a00:1",
    ]
    assert not any(map(is_public, private)) and is_public("9.9.9.9")


def test_the_proxy_variables_are_used_but_not_to_reach_local_addresses(service, store, monkeypatch, tmp_path):
    with Service() as behind:
        service.url, service.catalogue["big mac"] = behind.url, ["http://localhost:1/small/blue-0.jpg", "red-0"]
        (netrc := tmp_path / "netrc").write_text("default login me password secret")
        for name, value in {
            "http_proxy": f"http://127.0.0.1:{service.server_port}",
            "no_proxy": "",
            "NO_PROXY": "",
            "NETRC": netrc,
        }.items():
            monkeypatch.setenv(name, str(value))
        assert one(open_source("commons", store, web=WebOptions(behind.url)), "big mac").images == hashes("red-0")
        assert service.downloads == ["/small/red-0.jpg"] and not behind.requests
        assert not any("Authorization" in headers for _, headers, _ in service.requests)


def test_a_budget_stops_cleanly_and_resumes(service):
    service.catalogue |= {"a b": FIVE, "b c": FIVE}
    fetch = ["fetch", "a b c d", "--scorer", "paper", "--source", "commons", "--endpoint", service.url, "--rate", 100]
    assert lines(run(*fetch, "--dry-run")) == [{"fewest": 3, "most": 6, "fewest_seconds": 0.03, "most_seconds": 0.06}]
    assert not service.requests
    run(*fetch, "--max-queries", 2, status=3)
    assert {row["query"] for row in lines(run(*fetch, "--list")) if row["certain"]} == {"c d", "a b c"}
    run(*fetch, "--max-queries", 2)
    assert service.searches == ["a b", "b c", "c d", "a b c"]


def test_fetch_for_the_paper_imports_no_torch(service):
    service.catalogue["big-mac"] = FIVE
    code = """if True:
        import sys
        from phraselens.cli import app
        app("fetch Big-Mac --scorer paper --source bing --rate 0 --endpoint".split() + sys.argv[1:], standalone_mode=0)
        print("torch" in sys.modules)"""
    assert python(code, service.url).endswith("False\n")
    assert service.searches == ["big-mac"] and len(service.downloads) == 5


def test_labelling_overlaps_searching(service, web, store):
    class Clocked(ColourLabeler):
        def label(self, pictures):
            self.first_call = getattr(self, "first_call", time.monotonic())
            return super().label(pictures)

    service.catalogue |= {"a b": FIVE, "b c": FIVE}
    service.delays["b c"], labeler = 1, Clocked()
    assert by_paper(web("commons"), model=labeler, store=store)("a b c").status == "ok"
    assert labeler.first_call < service.requests[-1][2]
