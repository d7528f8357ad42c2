"""`morph` on a folder."""

import shutil

import pytest
from conftest import COLLINS, HOPPER, run
from PIL import Image, ImageEnhance, ImageOps

from morphscan import MorphscanError
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.synthesis.making import morph_folder
from morphscan.synthesis.morphs import METHODS
from morphscan.synthesis.parents import choose_pairs, find_parents

SPLICED = [("spliced", METHODS["spliced"])]


def test_a_set_stands_alone_with_the_same_pairs_for_every_method(tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(HOPPER, tmp_path / "in/001_03.jpg")
    shutil.copy(COLLINS, tmp_path / "in/002_03.jpg")
    options = ["--method", "all", "--share", 0.4, "--count", len(METHODS) + 1]
    assert run("morph", tmp_path / "in", "--output", tmp_path / "made", *options).returncode == 0
    shutil.rmtree(tmp_path / "in")
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    entries = read_photos(moved, labelled=True)
    genuine = {entry.name: entry.subject for entry in entries if not entry.is_morph}
    morphs = {entry.method: entry.columns for entry in entries if entry.is_morph}
    assert (sorted(genuine.values()), set(morphs)) == (["001", "002"], set(METHODS))
    alone = morphs.pop("self_blend")
    ((first, second, subject, share),) = {(m["first"], m["second"], m["subject"], m["share"]) for m in morphs.values()}
    assert (subject, share) == (f"{genuine[first]}+{genuine[second]}", "0.4")
    assert (alone["subject"], alone["first"], alone["second"]) == (genuine[first], first, "")


def test_a_person_is_never_paired_with_himself(tmp_path, screener, hopper):
    """One photo is known for hers by its name, and one by its looks."""
    hopper.save(tmp_path / "001_03.jpg")
    ImageOps.mirror(hopper).save(tmp_path / "001_08.jpg")
    ImageEnhance.Brightness(hopper.rotate(4)).enhance(0.8).save(tmp_path / "scan.jpg")
    shutil.copy(COLLINS, tmp_path / "other.jpg")
    parents = {parent.entry.name: parent for parent in find_parents(read_genuine(tmp_path), screener.locator)}
    for copy in ("001_08.jpg", "scan.jpg"):
        hers = [parents["001_03.jpg"], parents[copy]]
        assert choose_pairs(hers) == []
        partners = [second.entry.name for _, second in choose_pairs([*hers, parents["other.jpg"]])]
        assert partners[:2] == ["other.jpg", "other.jpg"]


def test_second_photos_become_references_and_copies_do_not(tmp_path, screener):
    for person, photo in (("001", HOPPER), ("002", COLLINS)):
        image = Image.open(photo)
        image.save(tmp_path / f"{person}_a.jpg")
        image.save(tmp_path / f"{person}_b.jpg", quality=50)
    with pytest.raises(MorphscanError, match="two different photos"):
        morph_folder(read_genuine(tmp_path), tmp_path / "set", screener.locator, SPLICED, 0.5, 0, 1, references=True)
    for person, photo in (("001", HOPPER), ("002", COLLINS)):
        ImageOps.mirror(Image.open(photo)).save(tmp_path / f"{person}_b.jpg")
    morph_folder(read_genuine(tmp_path), tmp_path / "set", screener.locator, SPLICED, 0.5, 0, 1, references=True)
    pairs = read_photos(tmp_path / "set/pairs.csv", labelled=True)
    genuine = {entry.subject: entry.reference for entry in pairs if not entry.is_morph}
    assert {entry.columns["reference_subject"]: entry.reference for entry in pairs if entry.is_morph} == genuine
    assert len(set(genuine.values())) == 2


def test_a_photo_that_is_slow_to_decode_is_named_and_left_out(tmp_path, screener, capsys):
    shutil.copy(HOPPER, tmp_path)
    with pytest.raises(MorphscanError, match="at least two people"):
        morph_folder(read_genuine(tmp_path), tmp_path / "set", screener.locator, SPLICED, 0.5, 0, 1, time_limit=1e-6)
    assert "Left out hopper.jpg: too_slow" in capsys.readouterr().err


def test_the_help_names_every_method():
    words = run("morph", "--help").stdout.replace(",", " ").split()
    assert set(METHODS) <= set(words)
