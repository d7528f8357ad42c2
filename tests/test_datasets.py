import numpy as np
import pytest
from photo_files import JPEG, zipped

from morphscan import MorphscanError
from morphscan.datasets.layouts import read_genuine, read_photos
from morphscan.datasets.scores import read_scores
from morphscan.datasets.tables import as_text, from_text


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def listed(root):
    return [(e.name, e.is_morph, e.method, e.columns.get("subject")) for e in read_photos(root, labelled=True)]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,method\nx/a.jpg,bona_fide,\nx/b.jpg,morph,opencv\n",
        "\ufeffPath ; LABEL;Method;;\r\n\r\nx\\a.jpg; Bona Fide ;raw;;\r\n;;;;\r\n x/b.jpg ;MORPH;morph_OpenCV;;\r\n",
        'My photos\nsep=,\nlabel\tpath\tmethod\nbonafide\t"x/a.jpg"\nmorph\tx/b.jpg\topencv',
    ],
)
def test_manifests_as_spreadsheets_save_them(tmp_path, text):
    touch(tmp_path, "x/a.jpg", "x/b.jpg")
    (tmp_path / "manifest.csv").write_bytes(text.encode())
    assert listed(tmp_path) == [("x/a.jpg", False, "", None), ("x/b.jpg", True, "opencv", None)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"path,label\na.jpg,1\n", "row 2: unknown label '1'"),
        (b"path,label\n\na.jpg,\n", "row 3: unknown label ''"),
        (b"path,label\nb.jpg,morph\n", "row 2: there is no file 'b.jpg'"),
        (b"path,label\na.jpg,morph\n./a.jpg,morph\n", "row 3: './a.jpg' is listed twice"),
        (b"path,label\na.jpg,morph,x\n", "row 2: it has 3 cells"),
        (b'path,label,note\na.jpg,morph,"5 feet\nb.jpg,morph,x\n', "row 2: a quote is not closed"),
        (b"path,label,Label\n", "column 'label' appears twice"),
        (b"path\na.jpg\n", "no column 'label'"),
        (b"path,label\n\xe9.jpg,morph\n", "CSV UTF-8"),
    ],
)
def test_a_bad_manifest_names_the_cause(tmp_path, text, words):
    touch(tmp_path, "a.jpg")
    (tmp_path / "manifest.csv").write_bytes(text)
    with pytest.raises(MorphscanError, match=words):
        listed(tmp_path)


def test_the_frll_layout(tmp_path):
    touch(tmp_path, "raw/001_03.jpg", "raw/02463d452.jpg", "morph_amsl/001_009.jpg")
    assert listed(tmp_path) == [
        ("raw/001_03.jpg", False, "", "001"),
        ("raw/02463d452.jpg", False, "", "02463"),
        ("morph_amsl/001_009.jpg", True, "amsl", "001+009"),
    ]
    with pytest.raises(MorphscanError, match="labelled as morphs"):
        read_genuine(tmp_path)


def test_the_mad_ddpm_layout(tmp_path):
    touch(tmp_path, "images/bonafide/raw/a.png", "images/morphs/morph_opencv/b.png", "images/morphs/c.png")
    assert [row[1:3] for row in listed(tmp_path)] == [(False, ""), (True, "morph"), (True, "opencv")]


def test_scores_with_decimal_commas_and_gaps(tmp_path):
    (tmp_path / "s.csv").write_text("Score;Label\n0,25;bona fide\n;morph\n-1,5E-1;morph\n")
    scores = read_scores(tmp_path / "s.csv")
    np.testing.assert_array_equal(scores.score, [0.25, np.nan, -0.15])
    assert scores.is_morph.tolist() == [False, True, True]


@pytest.mark.parametrize("cell", ["85%", "high", "inf", '"1,234"'])
def test_a_doubtful_score_is_not_guessed(tmp_path, cell):
    (tmp_path / "s.csv").write_text(f"label,score\nmorph,0.5\nmorph,{cell}\n")
    with pytest.raises(MorphscanError, match="row 3"):
        read_scores(tmp_path / "s.csv")


@pytest.mark.parametrize("cell", ["=1+1", "@x", "-a.jpg", "'quoted", "+1"])
def test_a_formula_is_defused_and_reads_back(cell):
    assert as_text(cell) == "'" + cell
    assert from_text(as_text(cell)) == cell


def test_people_in_a_plain_folder_are_read_only_from_the_public_sets_names(tmp_path):
    touch(tmp_path, "001_03.jpg", "02463d452.jpg", "100_2345.jpg", "IMG_001.jpg", "x/001.jpg")
    assert [entry.columns.get("subject") for entry in read_genuine(tmp_path)] == ["001", "02463", None, None, None]


def test_a_photo_may_have_several_references_but_one_label(tmp_path):
    touch(tmp_path, "a.jpg", "x/b.jpg", "c.jpg")
    (tmp_path / "manifest.csv").write_text("path,label,reference\na.jpg,morph,x\\b.jpg\n./a.jpg,morph,c.jpg\n")
    assert [(entry.name, entry.reference) for entry in read_photos(tmp_path)] == [
        ("a.jpg", str(tmp_path / "x/b.jpg")),
        ("a.jpg", str(tmp_path / "c.jpg")),
    ]
    (tmp_path / "manifest.csv").write_text("path,label,reference\na.jpg,morph,x/b.jpg\na.jpg,genuine,c.jpg\n")
    with pytest.raises(MorphscanError, match=r"row 3: an earlier row gives 'a\.jpg' another label"):
        read_photos(tmp_path)


@pytest.mark.parametrize("name", ["held-out", "Held out", "held_out"])
def test_a_split_is_found_as_the_manifest_spells_it(tmp_path, name):
    touch(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "manifest.csv").write_text(f"path,split\na.jpg,train\nb.jpg,{name}\n")
    assert [entry.name for entry in read_genuine(tmp_path, name)] == ["b.jpg"]


def test_an_archive_holds_genuine_photos_unless_it_has_a_folder_of_morphs(tmp_path):
    archive = tmp_path / "past.zip"
    archive.write_bytes(zipped({"raw/001_03.jpg": JPEG}))
    assert [(entry.name, entry.subject) for entry in read_genuine(archive)] == [("raw/001_03.jpg", "001")]
    (tmp_path / "manifest.csv").write_text("path,label\npast.zip/raw/001_03.jpg,genuine\n")
    assert [entry.path for entry in read_genuine(tmp_path)] == [str(archive / "raw/001_03.jpg")]
    archive.write_bytes(zipped({"set/raw/a.jpg": JPEG, "set/morph_x/b.jpg": JPEG}))
    with pytest.raises(MorphscanError, match="Unpack it"):
        read_genuine(archive)


@pytest.mark.parametrize(("column", "is_told"), [("Ref", True), ("refrence", True), ("reference_no", False)])
def test_a_misnamed_reference_column_is_pointed_out(tmp_path, capsys, column, is_told):
    touch(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "manifest.csv").write_text(f"path,{column}\na.jpg,b.jpg\n")
    assert [entry.reference for entry in read_photos(tmp_path)] == [None]
    assert ("is not read as references" in capsys.readouterr().err) == is_told
