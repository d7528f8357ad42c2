"""Writing, reading and resuming results files. A stand-in gives the results, so that no photo is screened."""

import csv
import json
import ntpath
import os
import re
import shutil
from pathlib import Path

import pytest
from test_batch import rows_of

from morphscan import MorphscanError
from morphscan.screening import batch, row_keys
from morphscan.screening.batch import screen_into
from morphscan.screening.case_list import CaseList, FileCase
from morphscan.screening.result_columns import COLUMNS
from morphscan.screening.results_file import ResultsFile
from morphscan.screening.results_rows import read_rows

# Written by `check photos --output`, with the model in fixtures/format-1. Format 1 is release 0.2's own.
STORED = Path(__file__).parent / "fixtures/results"
MODEL = "294150d4aae90a6d432596b5aec1ec47"
MATCHER = "5" * 64
REASONS = ("unreadable", "too_large", "too_slow", "no_face")


def result_of(case, verdict):
    """`verdict` is a decision, or the reason for a refusal."""
    refused = verdict in REASONS
    comparison = {
        "reference": case.reference,
        "distance": 0.375,
        "same_person": False,
        "matcher": {"name": "dlib", "hash": MATCHER},
        "sha256": "c" * 64,
    }
    return {
        "path": case.path,
        "decision": "not_assessed" if refused else verdict,
        "reason": verdict if refused else None,
        "message": 'Say "é", again.' if refused else None,
        "score": None if refused else 0.0,
        "thresholds": {"review": 0.5, "morph": 0.75},
        "detectors": {} if refused else {"classifier": 0.25, "diffusion": 0.125},
        "face": None if refused else {"box": [1, 2, 30, 40], "eye_distance": 85.8},
        "model": {"name": "small", "hash": MODEL},
        "id": case.id,
        "comparison": comparison if case.reference else None,
        "sha256": "a" * 64,
        "checked_at": "2027-01-04T09:30:00Z",
        "version": "0.3.0",
    }


class Screen:
    """Runs a batch in which each photo's file holds its verdict, and remembers which cases the last run checked."""

    def __init__(self, output):
        self.output = output
        self.overrule = None

    def __call__(self, cases, output=None, model=MODEL, matcher=MATCHER):
        self.checked = []
        if isinstance(cases, list):
            cases = [FileCase(case) if isinstance(case, str) else case for case in cases]
        return screen_into(ResultsFile(Path(output or self.output), model, matcher), cases, self.engine)

    def listed(self, text, name="list.csv"):
        Path(name).write_text("path,id,reference\n" + text)
        return self(CaseList(Path(name)))

    def engine(self, cases):
        for number, case in cases:
            self.checked.append(case.path)
            verdict = Path(case.path).read_text() if os.path.isfile(case.path) else "unreadable"
            yield number, result_of(case, self.overrule or verdict)

    def summary(self):
        results = [row.result() for row in read_rows(self.output)]
        return [(r["path"], r["id"], r["comparison"] and r["comparison"]["reference"], r["decision"]) for r in results]


@pytest.fixture(params=["results.csv", "results.jsonl"])
def screen(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, verdict in {"a": "bona_fide", "b": "morph", "r": "bona_fide", "s": "bona_fide"}.items():
        Path(name).write_text(verdict)
    return Screen(tmp_path / request.param)


def add_notes(path, name="notes"):
    """As a spreadsheet or a script would: a column in front, with a note that spans lines."""
    rows = [{name: f'note {number},\n"seen"'} | row for number, row in enumerate(rows_of(path))]
    if path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)) + "\n")
    else:
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    return [row[name] for row in rows]


def test_the_columns_begin_as_format_1_did_and_no_value_shares_one():
    assert list(COLUMNS)[:12] == next(csv.reader((STORED / "format-1.csv").read_text().splitlines()))[:12]
    assert list(COLUMNS)[12:] == [
        *("id", "reference", "distance", "same_person", "matcher_name", "matcher_hash", "reference_sha256"),
        *("sha256", "checked_at", "version"),
    ]


def test_results_are_read_back_as_they_were_written_from_any_folder(screen, monkeypatch, tmp_path):
    cases = [FileCase("a", "r", "00417"), FileCase("b", None, "=1+1"), FileCase("-gone", None, "'x")]
    screen(cases, output=tmp_path / "out" / screen.output.name)
    monkeypatch.chdir("/")
    rows = list(read_rows(tmp_path / "out" / screen.output.name))
    assert [row.result() for row in rows] == list(map(result_of, cases, ["bona_fide", "morph", "unreadable"]))
    assert Path(rows[0].base) == tmp_path.resolve()
    if screen.output.suffix == ".csv":
        text = (tmp_path / "out" / screen.output.name).read_text()
        assert ',"00417",' in text and ',"\'=1+1",' in text and "\n'-gone," in text


def test_rows_are_left_out_by_their_decision_and_not_by_their_text(screen):
    screen(["a", FileCase("b", id='"decision": "bona_fide"'), FileCase("gone", id="bona_fide")])
    assert [row.decision for row in read_rows(screen.output, leave_out="bona_fide")] == ["morph", "not_assessed"]


def test_a_file_cut_anywhere_resumes_to_the_same_bytes(screen):
    screen(["a", "gone"])
    whole = screen.output.read_bytes()
    inside_a_letter = whole.find("é".encode()) + 1
    for length in {*range(0, len(whole), 13), inside_a_letter, len(whole) - 2, len(whole) - 1}:
        screen.output.write_bytes(whole[:length])
        assert screen(["a", "gone"]).decisions == {"bona_fide": 1, "not_assessed": 1}
        assert screen.output.read_bytes() == whole


def test_a_changed_photo_is_checked_again_even_with_its_old_date(screen):
    photo = Path("=a,\n\udcff.jpg")
    photo.write_text("review")
    screen([str(photo), "a"])
    before = photo.stat()
    while photo.stat().st_ctime_ns == before.st_ctime_ns:
        photo.write_text("morph")
        os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert screen([str(photo), "a", os.path.abspath("a")]).resumed == 1
    assert [row["decision"] for row in rows_of(screen.output)] == ["bona_fide", "morph"]


@pytest.mark.parametrize("reason", ["unreadable", "too_large", "too_slow"])
def test_a_passing_failure_is_tried_again(screen, reason, monkeypatch):
    monkeypatch.setattr(batch, "_FEWEST_REPLACED", 2)
    screen.overrule = reason
    screen(["a", "b", "r"])
    refused = screen.output.read_bytes()
    assert screen(["a", "b", "r"]).resumed == 3
    assert screen.output.read_bytes() == refused
    screen.overrule = None
    assert screen(["s", "a", "b", "r"]).decisions == {"bona_fide": 3, "morph": 1}
    assert [(row[0], row[3]) for row in screen.summary()] == [
        *(("a", "bona_fide"), ("b", "morph"), ("r", "bona_fide"), ("s", "bona_fide"))
    ]


def test_a_lasting_refusal_is_not_tried_again(screen):
    Path("a").write_text("no_face")
    screen(["a"])
    assert (screen(["a"]).resumed, screen.checked) == (1, [])


def test_a_folder_that_could_not_be_searched_loses_its_row_once_it_can(screen):
    Path("share/day").mkdir(parents=True)
    shutil.copy("b", "share/day")
    screen(["share"])
    screen(["share/day/b"])
    assert screen.summary() == [("share/day/b", None, None, "morph")]


def test_every_row_of_a_list_has_one_result(screen):
    text = "a,1,r\na,1,s\na,2,r\na,,\na,,\n"
    assert screen.listed(text).decisions.total() == 5
    assert (screen.listed(text).resumed, screen.checked) == (5, [])
    assert [row[1:3] for row in screen.summary()] == [("1", "r"), ("1", "s"), ("2", "r"), (None, None), (None, None)]
    Path("s").write_text("another photo")
    assert (screen.listed(text).resumed, len(screen.summary())) == (4, 5)


@pytest.mark.parametrize(
    ("corrected", "row"),
    [
        ("a,7,r", ("a", "7", "r", "bona_fide")),
        ("a,1,s", ("a", "1", "s", "bona_fide")),
        ("a,1,", ("a", "1", None, "bona_fide")),
        ("b,1,r", ("b", "1", "r", "morph")),
    ],
)
def test_a_corrected_list_replaces_its_own_row_only(screen, corrected, row):
    screen.listed("a,9,r", name="another.csv")
    screen.listed("a,1,r\ns,2,")
    assert screen.listed(corrected).resumed == 0
    assert screen.summary() == [("a", "9", "r", "bona_fide"), ("s", "2", None, "bona_fide"), row]


def test_a_listed_file_that_has_gone_keeps_its_row_and_one_that_arrives_is_checked(screen):
    text = "a,1,r\nb,2,s\nlate,3,\n"
    screen.listed(text)
    os.remove("a")
    os.rename("s", "late")
    assert (screen.listed(text).resumed, screen.checked) == (2, ["late"])
    assert [row[3] for row in screen.summary()] == ["bona_fide", "morph", "bona_fide"]


def test_a_reference_added_on_the_command_line_does_not_resume(screen):
    screen(["a"])
    screen([FileCase("a", "r")])
    assert screen.summary() == [("a", None, "r", "bona_fide")]


def test_the_users_columns_are_kept_through_a_replaced_row(screen):
    screen(["a", "b"])
    notes = add_notes(screen.output)
    assert (screen(["a", "b"]).resumed, screen.checked) == (2, [])
    Path("a").write_text("review")
    screen(["r", "a", "b"])
    rows = [(row["path"], row["decision"], row.get("notes", "")) for row in rows_of(screen.output)]
    assert rows == [("a", "review", notes[0]), ("b", "morph", notes[1]), ("r", "bona_fide", "")]


def test_an_id_that_a_spreadsheet_took_for_a_number_is_put_right(screen):
    screen.listed("a,00417,")
    screen.output.write_bytes(screen.output.read_bytes().replace(b'"00417"', b"417"))
    screen.listed("a,00417,")
    assert screen.summary() == [("a", "00417", None, "bona_fide")]


@pytest.mark.parametrize(("stored", "note_column"), [("format-1", None), ("format-1", "id"), ("format-2", "notes")])
def test_a_stored_file_resumes_and_keeps_every_value(screen, stored, note_column):
    shutil.copy(STORED / f"{stored}{screen.output.suffix}", screen.output)
    paths = [row["path"] for row in rows_of(screen.output)]
    Path("photos").mkdir()
    states = []
    for path in paths:
        Path(path).write_text("review")
        status = os.stat(path)
        states.append(f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}".encode())
    # No copy of a file has the original's change time, so the rows are given those of these files.
    screen.output.write_bytes(re.sub(rb"\d+:\d{19}:\d{19}", lambda _: states.pop(0), screen.output.read_bytes()))
    before = rows_of(screen.output)
    notes = add_notes(screen.output, note_column) if note_column else None

    assert screen([*paths, "b"]).resumed == 3
    assert screen.checked == ["photos/d.jpg", "b"]  # The one that was unreadable, and the new one.
    after = rows_of(screen.output)
    assert [{name: row[name] for name in before[0]} for row in after[:3]] == before[:3]
    assert [(row["decision"], row["sha256"]) for row in after[3:]] == [("review", "a" * 64), ("morph", "a" * 64)]
    if note_column:
        assert [row.get("your_id") or row[note_column] for row in after[:4]] == notes
    assert screen([*paths, "b"]).resumed == 5


def test_every_link_to_a_file_meets_its_lock_and_its_rows(screen):
    screen(["a"])
    name = screen.output.name
    Path("elsewhere").mkdir()
    os.symlink(screen.output, f"elsewhere/{name}")
    os.symlink(screen.output.parent, "elsewhere/folder")
    with ResultsFile(screen.output, MODEL).locked():
        os.link(screen.output, f"hard-{name}")
        for link in (name, f"elsewhere/{name}", f"elsewhere/folder/{name}", f"hard-{name}"):
            with pytest.raises(MorphscanError, match="Another run"):
                screen(["a"], output=link)
    for link in (f"elsewhere/{name}", f"elsewhere/folder/{name}", f"hard-{name}"):
        assert screen(["a"], output=link).resumed == 1
    assert screen(["elsewhere/folder/a"]).resumed == 1


def test_a_photo_on_another_windows_drive_has_a_key(monkeypatch):
    monkeypatch.setattr(os.path, "relpath", ntpath.relpath)
    assert row_keys._relative(r"D:\photos\a.jpg", r"C:\results") == r"D:\photos\a.jpg"


def test_other_files_models_and_matchers_are_refused_and_left_alone(screen):
    screen([FileCase("a", "r")])
    ours = screen.output.read_bytes()
    with pytest.raises(MorphscanError, match="another model"):
        screen(["b"], model="other")
    with pytest.raises(MorphscanError, match="another matcher"):
        screen([FileCase("a", "r")], matcher="other")
    assert screen.output.read_bytes() == ours
    harmed = {
        b"path,decision\nmine,yes\n": "not a morphscan results file",
        b'{"mine": 1}': "not a morphscan results file",
        ours + ours.splitlines(keepends=True)[-1]: "repeats an earlier row",
        ours + b"mine\n": "not a row that morphscan wrote",
    }
    if screen.output.suffix == ".csv":
        harmed[ours.replace(b",", b";")] = "saved in another form"
        harmed[ours + b'"a note\r\nmore'] = "unclosed quote"
    for text, words in harmed.items():
        screen.output.write_bytes(text)
        with pytest.raises(MorphscanError, match=words):
            screen(["b"])
        assert screen.output.read_bytes() == text
