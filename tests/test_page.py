"""The examiner's page in a browser. Tests of the list answer `/v1/check` themselves, to choose when results come."""

import base64
import csv
import math
from io import BytesIO

import numpy as np
import pypdfium2
import pytest
from conftest import HOPPER, MORPH
from PIL import Image
from playwright.sync_api import expect
from serving import chromium, encoded, serving, tilted_reference, watched_page

HTML = "=<img src=x onerror=alert(1)>"
# Grace Hopper's irises in hopper.jpg, model-labelled.
IRISES = [(222, 191), (309, 187)]
# Where two points of the photo are on the screen.
ON_SCREEN = """([pane, points]) => {
  const matrix = document.querySelector(`#${pane}-pane g`).getScreenCTM();
  return points.map(([x, y]) => new DOMPoint(x, y).matrixTransform(matrix)).map(({ x, y }) => [x, y]);
}"""


@pytest.fixture(scope="module")
def service(matcher):
    with serving("--matcher", matcher) as (_, address):
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, service):
    with watched_page(browser) as page:
        page.goto(service)
        expect(page.locator("#model")).to_contain_text("Model")
        yield page


@pytest.fixture(scope="module")
def result(screener):
    return screener.check(HOPPER).to_dict()


def add(page, files, field="#files"):
    page.set_input_files(
        field, [{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()]
    )


def hold_checks(page):
    """Return the list that requests to `/v1/check` wait in, until the test answers them."""
    held = []
    page.route("**/v1/check", lambda route: held.append(route))
    return held


def next_request(page, held):
    while not held:
        page.wait_for_timeout(5)
    return held.pop(0)


def no_pictures(page):
    page.route("**/v1/view", lambda route: route.fulfill(json={"notices": []}))


def download(page):
    with page.expect_download() as saved:
        page.click("#download")
    return list(csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines(keepends=True)))


def on_screen(page, points, pane="photo"):
    page.locator(f"#{pane}-pane image.detail").wait_for(state="attached", timeout=60_000)
    return np.array(page.evaluate(ON_SCREEN, [pane, [list(map(float, point)) for point in points]]))


def test_going_down_the_list_shows_every_photo_and_marks_those_unseen(page, result):
    held = hold_checks(page)
    no_pictures(page)
    names = [f"{number:02}.jpg" for number in range(40)]
    add(page, {name: name.encode() for name in names})
    shown = []
    for number in range(40):
        next_request(page, held).fulfill(json=result | {"decision": "morph", "score": 0.6 + number / 100})
        if number < 30:
            shown.append(page.inner_text("#name"))
            page.keyboard.press("ArrowDown")
    expect(page.locator("#status")).to_contain_text("40 of 40 checked: 40 flagged")
    assert shown == names[:30]
    assert page.locator("#rows .name").all_inner_texts() == names
    assert page.locator("#row-39 .name").bounding_box()["width"] > 100
    unseen = page.locator("#rows .unseen .name").all_inner_texts()
    assert "30.jpg" not in unseen
    assert unseen[-9:] == names[31:]
    page.click("#sort")
    expect(page.locator("#score")).to_have_text("0.990")


def test_results_that_arrive_move_neither_the_view_nor_a_click(page, result):
    held = hold_checks(page)
    add(page, {"hopper.jpg": HOPPER.read_bytes(), "b.jpg": b"b", "c.jpg": b"c"})
    next_request(page, held).fulfill(json=result | {"decision": "bona_fide"})
    on_screen(page, IRISES)
    page.keyboard.press("+")
    zoomed = on_screen(page, IRISES)
    next_request(page, held).fulfill(json=result | {"decision": "morph"})
    expect(page.locator("#status")).to_contain_text("2 of 3")
    assert page.inner_text("#name") == "hopper.jpg"
    assert on_screen(page, IRISES) == pytest.approx(zoomed)

    page.hover("#row-2")
    page.mouse.down()
    next_request(page, held).fulfill(json=result | {"decision": "review"})
    expect(page.locator("#status")).to_contain_text("3 of 3")
    page.mouse.up()
    expect(page.locator("#name")).to_have_text("c.jpg")

    # A photo that is added takes the place of the genuine one's green result.
    page.click("#row-0")
    add(page, {"morph.jpg": b"m"})
    expect(page.locator("#title")).to_contain_text("Waiting")
    next_request(page, held).fulfill(json=result | {"decision": "morph"})
    expect(page.locator("#title")).to_contain_text("Likely morph")


def test_photos_wait_for_a_key_a_stopped_service_and_a_busy_one(page, result):
    held = hold_checks(page)
    no_pictures(page)
    add(page, {"a.jpg": b"a"})
    next_request(page, held).fulfill(status=401, json={"detail": "Send the key."})
    expect(page.locator("#trouble")).to_contain_text("until you enter the key")
    page.route("**/v1/page", lambda route: route.abort(), times=1)
    page.fill("#key", "a-long-secret-for-tests")
    page.keyboard.press("Enter")
    expect(page.locator("#key-problem")).to_contain_text("not answering")
    page.keyboard.press("Enter")

    request = next_request(page, held)
    assert request.request.headers["authorization"] == "Bearer a-long-secret-for-tests"
    request.abort()
    expect(page.locator("#trouble")).to_contain_text("not answering")
    next_request(page, held).fulfill(status=503, headers={"Retry-After": "1"}, json={"detail": "Busy."})
    expect(page.locator("#trouble")).to_contain_text("busy")
    hung = next_request(page, held)
    expect(page.locator("#status")).to_contain_text("0 of 1 checked")
    assert [(row["decision"], row["reason"]) for row in download(page)] == [("not_assessed", "not_checked")]

    # The same file again is the same case. Another file of its name and size is not.
    add(page, {"a.jpg": b"a"})
    add(page, {"a.jpg": b"z"})
    hung.fulfill(json=result | {"decision": "morph"})
    next_request(page, held).fulfill(status=413, json={"detail": "Too large."})
    expect(page.locator("#status")).to_contain_text(
        "1 of 2 checked: 1 flagged, 0 not assessed. 1 could not be checked."
    )
    expect(page.locator("#trouble")).to_be_empty()
    assert [(row["decision"], row["reason"]) for row in download(page)] == [
        ("morph", ""),
        ("not_assessed", "too_large"),
    ]


def test_a_sideways_scan_opens_upright_on_its_own_pixels(page):
    scan = Image.new("RGB", (1240, 2600), "white")
    scan.paste(Image.open(HOPPER).resize((1024, 1200)).rotate(90, expand=True), (20, 1500))
    irises = [(20 + 2 * y, 1500 + 1024 - 2 * x) for x, y in IRISES]
    add(page, {"scan.bmp": encoded(scan, "BMP")})
    left, right = on_screen(page, irises)
    pane = page.locator("#photo-pane").bounding_box()
    assert right[0] - left[0] > pane["height"] / 5
    assert right[1] == pytest.approx(left[1], abs=15)
    assert (left[0] + right[0]) / 2 == pytest.approx(pane["x"] + pane["width"] / 2, abs=10)

    layer = page.locator("#photo-pane image.detail")
    detail = Image.open(BytesIO(base64.b64decode(layer.get_attribute("href").split(",")[1])))
    width, _, _, height, x, y = map(int, layer.get_attribute("transform")[7:-1].split(","))
    assert detail.size == (width, height)
    assert detail.tobytes() == scan.crop((x, y, x + width, y + height)).tobytes()
    assert all(x < iris_x < x + width and y < iris_y < y + height for iris_x, iris_y in irises)

    # The wheel zooms on the point under it, a drag carries that point along, and zooming on does not jump back.
    page.mouse.move(*left)
    page.mouse.wheel(0, -600)
    expect(page.locator("#photo-pane")).to_have_class("square-pixels")
    assert on_screen(page, irises)[0] == pytest.approx(left, abs=6)
    before = on_screen(page, irises)[0]
    page.mouse.down()
    page.mouse.move(*(np.add(left, [60, 40])), steps=2)
    page.mouse.up()
    assert on_screen(page, irises)[0] - before == pytest.approx([60, 40], abs=1)
    page.keyboard.press("+")
    assert math.dist(on_screen(page, irises)[0], np.add(left, [60, 40])) < 40


def test_a_reference_stands_level_at_one_scale_and_flips_in_place(page):
    add(page, {"morph.jpg": MORPH.read_bytes()})
    on_screen(page, IRISES)
    add(page, {"live.png": tilted_reference()}, "#reference-file")
    turn = np.radians(12)
    axes = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    mirrored = np.array([(512 - x, y) for x, y in reversed(IRISES)]) * 0.75
    reference_irises = (mirrored - [192, 225]) @ axes + [192, 225]
    on_screen(page, reference_irises, "reference")
    page.keyboard.press("+")
    photo, reference = on_screen(page, IRISES), on_screen(page, reference_irises, "reference")
    assert reference[:, 1] == pytest.approx(photo[:, 1], abs=5)
    assert np.diff(reference[:, 0]) == pytest.approx(np.diff(photo[:, 0]), rel=0.06)
    assert reference[0, 0] > photo[1, 0]

    page.keyboard.press("f")
    expect(page.locator("#photo-pane")).to_be_hidden()
    reference = on_screen(page, reference_irises, "reference")
    page.keyboard.press("f")
    expect(page.locator("#reference-pane")).to_be_hidden()
    assert on_screen(page, IRISES) == pytest.approx(reference, abs=8)
    expect(page.locator("#status")).to_contain_text("1 of 1 checked")
    assert download(page)[0]["comparison_reference"] == "live.png"
    page.click("#remove-reference")
    expect(page.locator("#status")).to_contain_text("1 of 1 checked")
    assert download(page)[0]["comparison"] == ""


def test_a_session_by_keyboard_keeps_text_as_text(page, screener):
    dialogs = []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.dismiss()))
    page.on("filechooser", lambda _: None)  # Listening takes a moment to begin, and a key press does not wait.
    page.reload()
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Enter")
    files = {f"{HTML}.jpg": MORPH.read_bytes(), "broken.jpg": b"no"}
    chooser.value.set_files([{"name": name, "mimeType": "image/jpeg", "buffer": data} for name, data in files.items()])
    expect(page.locator("#status")).to_contain_text("2 of 2 checked")
    expected = screener.check(MORPH)
    expect(page.locator("#score")).to_have_text(f"{expected.score:.3f}")
    expect(page.locator("#print")).to_be_enabled()
    page.keyboard.type(f"rt{HTML} and pan")
    page.keyboard.insert_text(" WWWW" * 190)
    page.keyboard.press("Enter")
    expect(page.locator("#row-0 .mark")).to_have_text("Rejected")

    (sheet,) = pypdfium2.PdfDocument(page.pdf(format="Letter"))
    printed = sheet.get_textpage().get_text_bounded()
    for fact in (f"{HTML} and pan", "Rejected", expected.sha256, expected.model["hash"], "does not prove"):
        assert fact in printed

    page.keyboard.press("Enter")
    expect(page.locator("#advice")).to_contain_text("has not passed")
    page.keyboard.type("au")
    expect(page.locator("#status")).to_contain_text("1 decided")
    page.keyboard.press("p")
    expect(page.locator("#saved")).to_contain_text("Every case is decided")
    page.click("#clear")
    page.evaluate("location.reload()")
    first, second = download(page)
    assert dialogs == ["confirm", "beforeunload"]
    assert (first["path"], first["verdict"], second["verdict"]) == (f"'{HTML}.jpg", "reject", "new_photo")
    assert first["note"].startswith(f"'{HTML} and pan")
    assert (float(first["threshold_morph"]), second["reason"]) == (expected.thresholds["morph"], "unreadable")

    page.click("#row-0")
    for width, height in ((320, 568), (640, 360)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("#panes").bounding_box()["height"] < 0.8 * height


def test_a_dropped_folder_and_pasted_photos_get_names_of_their_own(page, tmp_path):
    no_pictures(page)
    for name in ("day/a.jpg", "day/late/a.jpg", "day/.hidden"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"x")
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(tmp_path / "day")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 400, "data": data})
    expect(page.locator("#status")).to_contain_text("2 of 2 checked")
    page.evaluate("""for (const content of "12") {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([content], "image.png"));
      dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }""")
    expect(page.locator("#status")).to_contain_text("4 of 4 checked")
    assert [row["path"] for row in download(page)] == ["day/a.jpg", "day/late/a.jpg", "pasted-1.png", "pasted-2.png"]
