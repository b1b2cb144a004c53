"""The report, as headless Chromium shows it."""

import json

import pytest
from playwright.sync_api import sync_playwright

HOSTILE = "I use Python with <script>document.title = 'run'</script> and <img src=x onerror=alert(1)> here."


@pytest.fixture
def page(chromium):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": 1000, "height": 800})
        yield page


def test_a_job_shows_its_figures_and_fetches_nothing(stackmill, page, tmp_path):
    stackmill("run", "demo", "tag", "report", "--root", tmp_path)
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))
    page.goto((tmp_path / "corpus/demo/report.html").as_uri())
    assert len(requests) == 1 and not messages
    sections = ["sample", "corpus", "vocab", "pack", "pretrain", "finetune", "tag", "tables"]
    assert page.locator("h2").all_inner_texts() == sections
    for selector in ["polyline", ".heat", "article mark"]:
        box = page.locator(selector).first.bounding_box()
        assert box["width"] > 10 and box["height"] > 10
    colours = page.locator(".heat td").evaluate_all("cells => cells.map(own => getComputedStyle(own).backgroundColor)")
    assert len(set(colours)) > 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000


def test_users_text_stays_text(stackmill, page, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"id": "</h3><b>", "text": HOSTILE}))
    stackmill("tag", tmp_path / "a.jsonl", "--out", tmp_path / "tagged")
    stackmill("report", tmp_path / "tagged", "--out", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert page.locator("article p").inner_text() == HOSTILE
    assert page.locator("article h3").inner_text().endswith("</h3><b>")
    assert page.locator("script, img, b").count() == 0 and page.title() != "run"
