import hashlib
import json
import shutil
from pathlib import Path

import httpx
import pypdfium2
import pytest
from conftest import COLLINS, HOPPER, MORPH, assert_one_line_error, json_lines, run
from playwright.sync_api import expect
from serving import chromium, reviewing, watched_page

from morphscan.errors import MorphscanError
from morphscan.screening.model_reference import open_model
from morphscan.service.review.cases import StoredCase, read_cases, view_case
from morphscan.service.review.verdicts import Entry, VerdictsFile

FIXTURES = Path(__file__).parent / "fixtures"
HTML_ID = "=<b>00417</b>"


@pytest.fixture(scope="module")
def screened(tmp_path_factory, matcher):
    """A day's results: two different people, a photo that is too small, a broken file, and a genuine photo."""
    day = tmp_path_factory.mktemp("day")
    for photo in (HOPPER, COLLINS):
        shutil.copy(photo, day)
    (day / "broken.jpg").write_bytes(b"no")
    rows = [f"hopper.jpg,{HTML_ID},collins.jpg", "collins.jpg,00002,", "broken.jpg,00003,", "hopper.jpg,00004,"]
    (day / "list.csv").write_text("\n".join(["path,id,reference", *rows]))
    done = run("check", "--list", "list.csv", "--matcher", matcher, "--output", "out/results.csv", cwd=day)
    assert done.returncode == 1, done.stderr
    return day


@pytest.fixture
def day(screened, tmp_path):
    return Path(shutil.copytree(screened, tmp_path / "day"))


def test_verdicts_survive_a_kill_and_the_results_are_not_changed(day):
    results, verdicts = day / "out/results.csv", day / "out/results.verdicts.jsonl"
    before = results.read_bytes()
    with chromium() as browser, watched_page(browser) as page:
        with reviewing(results, "--examiner", "Desk 4") as (process, address):
            page.goto(address)
            expect(page.locator("#rows .name")).to_have_text([HTML_ID, "00002", "00003"])
            expect(page.locator("#reference-pane")).to_be_visible()
            page.keyboard.press("r")
            expect(page.locator("#saved")).to_contain_text("Saved by Desk 4")
            page.fill("#note", "WWWW " * 200)
            page.keyboard.press("Enter")
            expect(page.locator("#report-facts")).to_contain_text("WWWW")
            assert len(pypdfium2.PdfDocument(page.pdf(format="Letter"))) == 1
            page.fill("#note", "<i>Another</i> person")
            page.keyboard.press("Enter")
            expect(page.locator("#report-facts")).to_contain_text("<i>Another</i> person")
            assert_one_line_error(run("review", results, "--port", 0), "Another review is writing")
            site, key = address.split("/#key=")
            assert key not in page.url
            case = next(iter(read_cases(results)))
            with httpx.Client(base_url=site) as client:
                # Another user of this machine, who has not seen the address.
                assert client.get("/v1/page").status_code == 401
                assert client.get(f"/v1/review/{case}/view").status_code == 401
                assert client.put(f"/v1/review/{case}/verdict", json={"verdict": "accept"}).status_code == 401
                client.headers["authorization"] = f"Bearer {key}"
                assert client.get("/v1/review/hopper.jpg/view").status_code == 404
                assert client.put("/v1/review/x/verdict", json={"verdict": "accept"}).status_code == 404
            process.kill()
            process.wait()

        # A verdict that she gives meanwhile is not taken as saved, and is stored when the review is back.
        page.keyboard.type("np")
        expect(page.locator("#row-1 .mark")).to_have_text("Not saved")
        expect(page.locator("#status")).to_contain_text("1 of 3 decided")
        with reviewing(results, port=httpx.URL(address).port) as (_, new_address):
            expect(page.locator("#key-form")).to_be_visible()
            page.goto(new_address)
            expect(page.locator("#status")).to_contain_text("2 of 3 decided")
            page.reload()
            expect(page.locator("#rows .mark")).to_have_text(["Rejected", "New photo asked for", ""])
            expect(page.locator("#notices")).to_contain_text("cannot be shown")
            page.keyboard.press("Home")
            expect(page.locator("#note")).to_have_value("<i>Another</i> person")

            page.set_input_files("#reference-file", MORPH)
            expect(page.locator("#notices")).to_contain_text("not part of the score")
            page.keyboard.press("a")
            expect(page.locator("#row-0 .mark")).to_have_text("Accepted")

    *_, rejected, asked, accepted = json_lines(verdicts.read_text())
    assert accepted["added_reference"] == {
        "name": "morph.jpg",
        "sha256": hashlib.sha256(MORPH.read_bytes()).hexdigest(),
    }
    assert (rejected["id"], rejected["verdict"], rejected["examiner"]) == (HTML_ID, "reject", "Desk 4")
    assert rejected["sha256"] == hashlib.sha256(HOPPER.read_bytes()).hexdigest()
    assert (asked["id"], asked["verdict"], asked["decision"]) == ("00002", "new_photo", "not_assessed")
    assert results.read_bytes() == before


def test_a_file_that_changed_or_went_is_named_and_not_shown(day):
    model = open_model()
    pair, small, _ = read_cases(day / "out/results.csv").values()
    assert view_case(model, small, None)["photo"]["eyes"]
    assert "the photo alone would pass" in view_case(model, pair, None)["legend"]

    shutil.copy(MORPH, day / "collins.jpg")
    view = view_case(model, pair, None)
    assert "photo" in view
    assert "reference" not in view
    assert "The reference has changed" in view["notices"][0]
    view = view_case(model, small, None)
    assert "photo" not in view
    assert "no longer matches its sha256" in view["notices"][0]

    (day / "collins.jpg").unlink()
    assert "cannot be read from" in view_case(model, small, None)["notices"][0]


def test_an_old_row_is_shown_with_no_other_models_heat_map(screener):
    result = screener.check(MORPH).to_dict() | {"sha256": None, "model": {"name": "old", "hash": "0" * 64}}
    view = view_case(open_model(), StoredCase(result, ("/",)), None)
    assert [layer["kind"] for layer in view["photo"]["layers"]] == ["detail"]
    assert "no sha256" in view["notices"][0]
    assert "another model" in view["notices"][1]


def test_a_verdict_does_not_carry_over_to_other_bytes(tmp_path, screener):
    def key(sha256):
        row = screener.check(b"").to_dict() | {"path": "a.jpg", "sha256": sha256, "file_id": "f1", "file_state": "1"}
        (tmp_path / "results.jsonl").write_text(json.dumps(row) + "\n")
        return list(read_cases(tmp_path / "results.jsonl"))

    assert key("a" * 64) == key("a" * 64) != key("b" * 64)


def test_an_empty_results_file_is_not_taken_for_a_clean_day(tmp_path):
    (tmp_path / "results.csv").touch()
    with pytest.raises(MorphscanError, match="holds no results"):
        read_cases(tmp_path / "results.csv")
    assert run("check", HOPPER, "--output", tmp_path / "clean.csv").returncode == 0
    assert read_cases(tmp_path / "clean.csv") == {}


def test_a_long_list_draws_only_the_rows_in_reach(tmp_path, screener):
    result = screener.check(b"").to_dict() | {"path": "\udcff.jpg", "file_state": "1"}
    rows = [result | {"id": f"A-{number}", "file_id": f"f{number}"} for number in range(5000)]
    (tmp_path / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with chromium() as browser, watched_page(browser) as page, reviewing(tmp_path / "results.jsonl") as (_, address):
        page.goto(address)
        expect(page.locator("#status")).to_contain_text("0 of 5000 decided")
        page.keyboard.press("End")
        expect(page.locator("#row-4999")).to_be_in_viewport()
        page.keyboard.type("an")
        expect(page.locator("#row-0")).to_be_in_viewport()
        expect(page.locator("#status")).to_contain_text("1 of 5000 decided")
        page.evaluate("document.getElementById('list').scrollTop = document.getElementById('rows').offsetHeight / 2")
        expect(page.locator("#row-2500 .name")).to_have_text("A-2500")
        assert page.get_by_role("option").count() < 150
    assert [verdict.id for verdict in VerdictsFile(tmp_path / "results.verdicts.jsonl").latest.values()] == ["A-4999"]


@pytest.mark.parametrize("ending", [b"\n", b"", b'\n{"format": 1, "case": "c3", "verd'])
def test_a_stored_verdicts_file_opens_and_grows(tmp_path, screener, ending):
    path = tmp_path / "verdicts.jsonl"
    path.write_bytes((FIXTURES / "verdicts-1/results.verdicts.jsonl").read_bytes().rstrip() + ending)
    VerdictsFile(path).add("c3", screener.check(b"").to_dict(), Entry(verdict=None, note="Später\nagain"))
    latest = {case: (verdict.verdict, verdict.note) for case, verdict in VerdictsFile(path).latest.items()}
    assert latest == {"c1": ("reject", "=doubled iris"), "c2": ("new_photo", ""), "c3": (None, "Später\nagain")}


@pytest.mark.parametrize(
    "content",
    [
        b"path,decision",
        b'{"format": 2, "case": "c1"}\n',
        b'{"format": 1, "ca\nmore',
        b'{"format": 1, "case": "c1", "verdict": "Accept"}',
    ],
)
def test_another_file_is_refused_and_kept(tmp_path, content):
    path = tmp_path / "verdicts.jsonl"
    path.write_bytes(content)
    with pytest.raises(MorphscanError, match="line 1"):
        VerdictsFile(path)
    assert path.read_bytes() == content


def test_the_next_review_in_the_same_tab_shows_its_own_rows(day):
    header, _, *later_rows = (day / "out/results.csv").read_text().splitlines()
    (day / "later.csv").write_text("\n".join([header, *later_rows, ""]))
    with chromium() as browser, watched_page(browser) as page:
        with reviewing(day / "out/results.csv") as (_, address):
            page.goto(address)
            expect(page.locator("#rows .name")).to_have_text([HTML_ID, "00002", "00003"])
        with reviewing(day / "later.csv", port=httpx.URL(address).port) as (_, address):
            page.goto(address)
            expect(page.locator("#rows .name")).to_have_text(["00002", "00003"])


def test_a_name_that_no_verdict_could_hold_is_refused_at_the_start(screened):
    assert_one_line_error(run("review", screened / "out/results.csv", "--examiner", "x" * 101), "over 100 characters")
