"""`check` on many photos, as a command: lists, archives, interruptions and limits."""

import csv
import hashlib
import os
import resource
import shutil
import signal
import subprocess
import time
import zipfile
from pathlib import Path

import pytest
from conftest import COMMAND, HOPPER, MORPH, assert_one_line_error, json_lines, run

from morphscan import MorphscanError
from morphscan.screening.case_list import CaseList, FileCase

SMALL_MODEL = Path(__file__).parent / "fixtures/format-1/model"


def rows_of(path):
    if path.suffix == ".jsonl":
        return json_lines(path.read_text())
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def wait_for_rows(path, count):
    for _ in range(30_000):  # Five minutes: on a busy machine, a cluster is slow to start.
        if path.exists() and path.read_bytes().count(b"\n") > count:
            return
        time.sleep(0.01)
    pytest.fail("no rows were written")


def heed_ctrl_c():
    """A shell's background job passes on an ignored SIGINT to its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_killed_and_interrupted_run_on_an_archive_loses_and_doubles_nothing(tmp_path, people):
    names = [f"{copy}/{photo.name}" for copy in "abc" for photo in sorted(people.iterdir())]
    with zipfile.ZipFile(tmp_path / "day.zip", "w") as archive:
        for name in names:
            archive.write(people / os.path.basename(name), name)
    output = tmp_path / "results.csv"
    arguments = ["check", tmp_path / "day.zip", "--model", SMALL_MODEL, "--output", output]
    for number, rows in ((signal.SIGKILL, 5), (signal.SIGINT, 40)):
        with subprocess.Popen(
            [*COMMAND, *arguments], stderr=subprocess.PIPE, start_new_session=True, preexec_fn=heed_ctrl_c
        ) as process:
            wait_for_rows(output, rows)
            os.killpg(process.pid, number)
            # The pipe closes only when every worker has gone too.
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode not in (0, 1, 3)
        assert len(rows_of(output)) < 120
    assert "from an earlier run" in run(*arguments).stderr
    rows = rows_of(output)
    assert [row["path"] for row in rows] == [str(tmp_path / "day.zip" / name) for name in names]
    assert rows[0]["sha256"] == hashlib.sha256((people / "00.jpg").read_bytes()).hexdigest()


def test_no_room_keeps_whole_rows(tmp_path, people):
    arguments = ["check", people, "--output", tmp_path / "r.jsonl", "--workers", 1]
    done = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)))
    assert_one_line_error(done, "Its rows are kept")
    assert 0 < len(rows_of(tmp_path / "r.jsonl")) < 10


def test_a_finished_run_gains_pictures_and_names_what_it_skipped(tmp_path):
    shutil.copy(HOPPER, tmp_path)
    (tmp_path / "notes.txt").write_text("Monday")
    arguments = ["check", ".", "--output", "r.csv"]
    done = run(*arguments, cwd=tmp_path)
    assert (done.returncode, "notes.txt" in done.stderr) == (0, True)
    finished = (tmp_path / "r.csv").read_bytes()
    assert run(*arguments, "--heatmaps", "maps", cwd=tmp_path).returncode == 0
    assert [path.name[:11] for path in (tmp_path / "maps").iterdir()] == ["hopper.jpg-"]
    assert (tmp_path / "r.csv").read_bytes() == finished


def test_a_photo_past_the_time_limit_is_not_assessed():
    done = run("check", HOPPER, "--time-limit", 0.001, "--json")
    assert (done.returncode, [row["reason"] for row in json_lines(done.stdout)]) == (3, ["too_slow"])


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_not_taken_for_a_flagged_photo(options):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "check", HOPPER, *options], stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_list_mixes_pairs_and_single_photos_and_keeps_its_ids(tmp_path, matcher, comparer):
    for photo in (HOPPER, MORPH):
        shutil.copy(photo, tmp_path)
    listing = tmp_path / "list.csv"
    listing.write_text("path,id,reference\nmorph.jpg,00417,hopper.jpg\nmorph.jpg,=1+1,\ngone.jpg,,hopper.jpg\n")
    pair, alone, missing = json_lines(run("check", "--list", listing, "--matcher", matcher, "--json").stdout)
    assert [row["id"] for row in (pair, alone, missing)] == ["00417", "=1+1", None]
    expected = comparer.check(MORPH, reference=HOPPER)
    assert (pair["decision"], pair["score"]) == (expected.decision, pytest.approx(expected.score, abs=1e-5))
    assert pair["comparison"]["reference"] == str(tmp_path / "hopper.jpg")
    assert (alone["comparison"], alone["score"]) == (None, pytest.approx(comparer.check(MORPH).score, abs=1e-5))
    assert missing["reason"] == "unreadable"
    (named,) = json_lines(run("check", MORPH, "--reference", HOPPER, "--matcher", matcher, "--json").stdout)
    assert named["score"] == pair["score"]


def test_a_comparison_that_cannot_happen_is_a_usage_error(tmp_path):
    assert_one_line_error(run("check", MORPH, "--reference", HOPPER, "--output", tmp_path / "r.csv"), "curl")
    assert_one_line_error(run("check", MORPH, "--reference", tmp_path / "typo.jpg"), "no such file")
    assert_one_line_error(run("check", "--list", "list.csv", "--reference", HOPPER), "column 'reference'")
    assert_one_line_error(run("check"), "Name the photos")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "path,id,reference\nin/a.jpg,00417,r.jpg\nin/a.jpg,,\n",
        '\ufeffID;Path;Reference;Name\r\n"00417";in\\a.jpg;r.jpg;Ana\r\n;in/a.jpg;;Bo\r\n;;;\r\n',
        "Applications of 4 January\n\npath\tid\treference\n in/a.jpg \t00417\tr.jpg\nin/a.jpg",
    ],
)
def test_a_list_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    photo = str(tmp_path / "in/a.jpg")
    assert list(CaseList(tmp_path / "list.csv")) == [FileCase(photo, str(tmp_path / "r.jpg"), "00417"), FileCase(photo)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("path,id\n", "lists no photos"),
        ("photo,id\na.jpg,1\n", "no header row names a column 'path'"),
        ("path,id\na.jpg,1\n,2\n", "row 3: it has no path"),
        ("path,refrence\na.jpg,r.jpg\n", "name it 'reference'"),
        ("path,Reference photo\na.jpg,r.jpg\n", "name it 'reference'"),
    ],
)
def test_a_faulty_list_is_refused_before_any_photo_is_checked(tmp_path, text, words):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(MorphscanError, match=words):
        CaseList(tmp_path / "list.csv")
