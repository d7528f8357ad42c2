import csv
import shutil

import pytest
from conftest import HOPPER, MORPH
from playwright.sync_api import expect, sync_playwright

HTML_NAME = "=<img src=x onerror=alert(1)>.jpg"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1200, "height": 800})
        browser.close()


def test_an_examiners_session(page, service, screener, tmp_path):
    urls, problems = [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("filechooser", lambda _: None)  # Listening takes a moment to begin, and a key press does not wait.
    page.goto(service)
    files = {
        "hopper.jpg": HOPPER.read_bytes(),
        "broken.jpg": b"no",
        "morph.jpg": MORPH.read_bytes(),
        HTML_NAME: b"",
    }
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    chooser.value.set_files([{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()])
    expect(page.locator("#status")).to_have_text("4 of 4 done: 1 flagged, 2 not assessed.", timeout=60_000)

    names = page.locator("#queue .quiet").all_inner_texts()
    assert (names[0], set(names[1:3]), names[3]) == ("morph.jpg", {"broken.jpg", HTML_NAME}, "hopper.jpg")
    expect(page.locator("#title")).to_contain_text("Likely morph")
    expect(page.locator("#score")).to_have_text(f"{screener.check(MORPH).score:.3f}")
    width = page.locator("#photo").bounding_box()["width"]
    page.locator("#zoom").fill("2")
    assert page.locator("#heat").bounding_box()["width"] == pytest.approx(2 * width, abs=2)
    page.locator("#heat-level").fill("0")
    expect(page.locator("#heat")).to_have_css("opacity", "0")

    page.locator("#queue button").first.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#advice")).to_contain_text("has not passed")
    with page.expect_download() as download:
        page.click("#download")
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert {row["path"] for row in rows} == {"hopper.jpg", "broken.jpg", "morph.jpg", "'" + HTML_NAME}

    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#queue button").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not problems
    assert all(url.startswith((service, "data:", "blob:")) for url in urls)
