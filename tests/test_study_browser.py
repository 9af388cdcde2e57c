"""A study's pages in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright
from studies import DATA, DECODE, write_bids, write_study

import voxlight as vx

CHROMIUM, LABEL = shutil.which("chromium"), "<b>&"
MAP = '[analyses.map]\ncall = "searchlight"\nmodel = "ridge"\nn_permutations = 19\n'


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_pages_work_offline_and_show_labels_as_text(tmp_path):
    write_bids(tmp_path / "bids", 3, classes=(LABEL, "house"))
    groups = '[groups.faces]\ncall = "group"\n[groups.map]\ncall = "group"\n'
    assert vx.run_study(write_study(tmp_path, f'name = "{LABEL}"', DATA, DECODE, MAP, groups)).failed == {}
    out, requests, errors = tmp_path / "out", [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        page = browser.new_context(offline=True).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", errors.append)
        for name in ("report.html", "sub-01/report.html"):
            page.goto((out / name).as_uri())
            assert LABEL in page.inner_text("body")
            assert not any(text.startswith("&") for text in page.locator("b").all_inner_texts())
            assert page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")
        page.goto((out / "sub-01/sub-01_desc-map/viewer.html").as_uri())
        page.wait_for_function("document.querySelector('canvas').width > 300")
        before = page.locator("canvas").first.screenshot()
        page.locator("canvas").first.click(position={"x": 40, "y": 60})
        assert page.locator("canvas").first.screenshot() != before
    assert errors == []
    assert [url for url in requests if not url.startswith(("file:", "data:", "blob:"))] == []
