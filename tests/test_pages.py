"""Pages, in headless Chromium."""

import json
import os

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import phraselens
import test_released
from browsing import chromium, downloaded, has_chromium
from helpers import SMALL_MODEL, ColourLabeler, by_paper, run
from phraselens import WebOptions

HOSTILE = '</script><img src=x onerror="document.title=1"><!--'


@pytest.fixture(scope="module")
def browser():
    if not has_chromium():
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("needs chromium and chromedriver on PATH")
    with chromium() as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def opened(page):
        if not isinstance(page, os.PathLike):
            page.save(page := tmp_path / "page.html")
        browser.get(page.as_uri())
        return lambda selector: browser.find_elements("css selector", selector)

    yield opened
    browser.execute_script("localStorage.clear()")
    assert browser.get_log("browser") == []  # a script error, or any load that the page's policy had to stop


def texts(elements):
    return [element.text for element in elements]


def test_the_evidence_and_the_controls(browser, show, extractor):
    results = extractor.extract(["the morning", "😀 near a fire hydrant", "שלום עולם", "near a lake"])
    find = show(phraselens.report(results, store=extractor.store))
    assert texts(find("mark")) == ["the morning", "fire hydrant", "near a"]
    assert texts(find("figure.noisy")) == ["newspaper (noisy)\nstreet"] and "(penalty) 1" in find(".parts")[0].text
    assert [image.get_property("naturalWidth") for image in find(".winner img")] == [128] * 8
    assert find(".why")[0].text == "“fire hydrant” wins with 5 pictures, against 2 for “near a”."
    find(".tab")[1].click()
    assert find(".rival bdi")[0].text == "a fire" and len(find("article:nth-child(2) .rival img")) == 1
    assert find(".sentence")[2].value_of_css_property("direction") == "rtl"
    Select(find("#order")[0]).select_by_value("high")
    assert texts(find(".id")) == ["2", "4", "1", "3"]
    find("#floor")[0].send_keys("0.2")
    assert texts(find(".id")) == ["2", "4"]
    find("#search")[0].send_keys("LAKE")
    assert texts(find(".id")) == ["4"]


def test_marks_go_to_evaluate(browser, show, extractor, tmp_path):
    find = show(
        phraselens.report(extractor.extract(["😀 fire hydrant", "near a", "a dog", "a lake"]), extractor.source)
    )
    for selector, place in (("button.right", 0), ("button.wrong", 1), ("button.wrong", 2)):
        find(selector)[place].click()
    marks = downloaded(browser, tmp_path)
    assert phraselens.read_gold(marks)[0].spans == [(2, 14)]
    [row] = json.loads(run("evaluate", marks, "--format", "json").stdout)
    assert (row["right"], row["wrong"], row["precision"]["value"]) == (1, 2, 0.3333)


def test_marks_outlive_the_report_and_are_shared_by_tabs(browser, show, extractor, tmp_path):
    def report(*sentences):
        return show(phraselens.report(extractor.extract(sentences), extractor.source))

    def pressed(find, expected):
        WebDriverWait(browser, 10).until(lambda _: texts(find('.marks [aria-pressed="true"]')) == expected)

    find, first_tab = report("fire hydrant", "near a"), browser.current_window_handle
    find("button.right")[0].click()
    browser.switch_to.new_window("tab")
    find = report("a lake", "near a", "fire hydrant")
    find("button.wrong")[1].click()
    pressed(find, ["wrong", "right"])
    for content, message in (("nonsense", "not a file of marks"), ('{"text": "a lake", "gold": [[0, 6]]}', "1 of")):
        (path := tmp_path / "marks.jsonl").write_text(content)
        find("#file")[0].send_keys(str(path))
        WebDriverWait(browser, 10).until(lambda _, message=message: message in find("#loaded")[0].text)
    pressed(find, ["right", "wrong", "right"])
    browser.close()
    browser.switch_to.window(first_tab)
    pressed(find, ["right", "wrong"])


@pytest.mark.parametrize("kept_in", ["the browser", "a file"])
def test_marks_of_a_released_version_come_back(browser, show, extractor, tmp_path, kept_in):
    released = test_released.opened("format-3.tar.xz", tmp_path)
    sentences = [item.sentence for item in phraselens.read_gold(released / "marks.jsonl")]
    find = show(phraselens.report(extractor.extract(sentences), extractor.source))
    if kept_in == "a file":
        find("#file")[0].send_keys(str(released / "marks.jsonl"))
    else:
        storage = test_released.recorded(released)["browser_storage"]
        fill = {"source": f"Object.assign(localStorage, {json.dumps(storage)})"}  # runs before the page's own script
        added = browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", fill)
        browser.refresh()
        browser.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", added)
    WebDriverWait(browser, 10).until(lambda _: find("#marked")[0].text == "3 marked")
    assert downloaded(browser, tmp_path).read_text() == (released / "marks.jsonl").read_text()


def test_text_stays_text_and_only_web_urls_are_links(browser, show, service, store):
    hits = [
        {"img_src": f"{service.url}/small/red-{n}.jpg", "url": page, "title": f"big mac {HOSTILE}"}
        for n, page in enumerate(["javascript:alert(1)", f"{service.url}/p"])
    ]
    service.faults["big mac"] = [(200, json.dumps({"results": hits}).encode())]
    source = phraselens.open_source("searxng", store, web=WebOptions(service.url, rate=0))
    results = by_paper(source, model=ColourLabeler(), store=store).extract(
        [phraselens.Sentence(f"Big Mac {HOSTILE}", HOSTILE)]
    )
    service.requests.clear()
    find = show(phraselens.report(results, "searxng", store=store))
    assert texts(find(".sentence")) == [f"Big Mac {HOSTILE}"] and len(find("img")) == 2 and browser.title != "1"
    assert [link.get_attribute("href") for link in find("a")] == [f"{service.url}/p"] and not service.requests


def test_a_report_needs_no_source(show):
    find = show(phraselens.report(phraselens.Extractor().extract(["I ate a Big Mac with hot sauce at Burger King."])))
    assert texts(find("mark")) == ["Big Mac", "hot sauce", "Burger King"] and not find("img")
    kinds = texts(find(".winner .kind"))
    assert "food" in kinds and any(kind.endswith(", a name") for kind in kinds)
    assert "Words" in find(".parts")[0].text and "Pictures" not in find(".parts")[0].text
    assert "” wins because" in find(".why")[0].text


def test_marking_by_keyboard_and_by_selection(browser, show, extractor, tmp_path):
    sentences = ["fire hydrant", "😀 near a fire hydrant", "𝒜 dog near a tall oak tree", "a lake"]
    find = show(phraselens.report(extractor.extract(sentences), store=extractor.store))
    ActionChains(browser).send_keys("jr2a").perform()
    select = """const [node] = [...document.querySelectorAll(".sentence")[2].childNodes].slice(-1);
        getSelection().setBaseAndExtent(node, node.data.indexOf("ak"), node, node.data.indexOf("ee"))"""
    browser.execute_script(select)
    WebDriverWait(browser, 10).until(lambda _: find("#selection")[0].text == "Mark “oak tree” right")
    find("#selection")[0].click()
    ActionChains(browser).send_keys("jwu").perform()
    assert find("#marked")[0].text == "3 marked" and texts(find(".own button")) == ["a fire ×", "oak tree ×"]
    marks = phraselens.read_gold(downloaded(browser, tmp_path))
    chosen = [[[item.sentence.text[a:b] for a, b in spans] for spans in (item.spans, item.wrong)] for item in marks]
    assert chosen == [[["fire hydrant"], []], [["a fire"], ["fire hydrant"]], [["oak tree"], []]]
    assert phraselens.judge_marks(marks)["precision"].value == 0.5  # a reader's own choices are not answers
    Select(find("#order")[0]).select_by_value("unsure")
    assert texts(find(".id"))[::3] == ["3", "1"]


def test_a_report_knows_the_sources_and_noisy_labels_of_its_run(show, street, store, tmp_path):
    run = by_paper("street", model=ColourLabeler(), noisy_labels=["blue"], store=store)
    phraselens.extract(["a lake", "morning paper"], run).save(results := tmp_path / "results.jsonl")
    find = show(phraselens.report(phraselens.read_results(results), store=store))
    assert texts(find(".label")) == ["blue (noisy)", "newspaper"] and len(find("img")) == 2


def test_a_glossary_and_a_report_fit_a_phone(browser, show, extractor):
    results = extractor.extract(["The Fire-Hydrant", "near a fire hydrant " + "w" * 90, "a fire hydrant!"])
    metrics = {"width": 360, "height": 700, "deviceScaleFactor": 2, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        find = show(phraselens.glossary(phraselens.terms(results), store=extractor.store))
        assert texts(find("h2")) == ["fire hydrant"] and len(find("img")) == 5 and "3 uses" in find(".term")[0].text
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360
        find = show(phraselens.report(results, store=extractor.store))
        winner, rival = (find(f"article:nth-child(2) .{side}")[0].rect for side in ("winner", "rival"))
        assert winner["y"] == rival["y"] and winner["x"] + winner["width"] <= rival["x"]
        assert browser.execute_script("return document.documentElement.scrollWidth") == 360
        find("article:nth-child(2) .rival button.right")[0].click()
        assert find("#marked")[0].text == "1 marked"
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_misses_of_one_scorer(show, extractor):
    gold = [phraselens.Gold(phraselens.Sentence(text, text), [(0, 12)]) for text in ("fire hydrant", "Ray  Charles")]
    runs = phraselens.evaluate(gold, extractor, ["paper", "fused"], explain=True)
    find = show(phraselens.evaluation_page(runs, extractor))
    for scorer, missed in (("paper", ["Ray Charles"]), ("fused", [])):
        Select(find("#misses")[0]).select_by_value(scorer)
        assert texts(find(".id")) == missed and not find(".winner")


def test_ten_thousand_sentences_are_drawn_a_few_at_a_time(show, extractor):
    find = show(
        phraselens.report(extractor.stream(f"fire hydrant number{n}x" for n in range(10_000)), extractor.source)
    )
    assert len(find("article")) == 40
    find("#more")[0].click()
    assert len(find("article")) == 80
    find("#search")[0].send_keys("number9999x")
    assert texts(find(".id")) == ["10000"]


def test_evaluate_and_compare_write_pages(show, sample_store, photos, tmp_path):
    (gold := tmp_path / "gold.jsonl").write_text('{"text": "my tabby cat", "gold": [[3, 12]]}')
    out, models = tmp_path / "out.html", ["--model", "resnet50.a1_in1k", "--model", SMALL_MODEL]
    run("evaluate", gold, "--source", "sample", "--store", sample_store, "-o", out)
    find = show(out)
    assert texts(find("span.right")) == ["right"] and len(find(".summary tr")) == 4
    run("compare", "-i", gold, "--source", "sample", *models, "--store", sample_store, "-o", out)
    assert texts(show(out)(".winner .by")) == models[1::2]
    run("compare", photos, *models, "--store", sample_store, "-o", out)
    find = show(out)
    assert len(find("img")) == 12 and len(find("svg .point")) == 2  # though the labels were stored
