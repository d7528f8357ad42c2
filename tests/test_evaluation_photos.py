"""`evaluate` on photos: models, users' functions, exports and pairs."""

import csv
import json
import shutil

import numpy as np
import pytest
from conftest import COLLINS, HOPPER, MORPH, run
from PIL import Image, ImageOps

from morphscan import MorphscanError, Screener, evaluate
from morphscan.evaluation.functions import GuardedFunction, import_function
from morphscan.evaluation.protocols import PROTOCOLS
from morphscan.models.folder import SHIPPED


def rows_of(path, **wanted):
    rows = csv.DictReader(path.read_text().splitlines())
    return [row for row in rows if wanted.items() <= row.items()]


def scores_of(path, model):
    return [float(row["score"] or "nan") for row in rows_of(path, model=model)]


def redness(image):
    return np.asarray(image)[..., 0].mean()


@pytest.fixture(scope="module")
def every_protocol(tmp_path_factory, screener):
    """A folder with a small data set, and its report and export under every protocol."""
    folder = tmp_path_factory.mktemp("evaluation")
    for name, photo in (("raw", HOPPER), ("morph_x", MORPH)):
        (folder / "set" / name).mkdir(parents=True)
        shutil.copy(photo, folder / "set" / name)
    (folder / "set/morph_x/broken.jpg").write_text("no")

    def as_function(image):
        return screener.check(image).score

    models = ["default", as_function, redness, lambda image: 1 / 0]
    evaluate(folder / "set", folder / "a", models=models, protocols="all", export=folder / "export", draws=5)
    return folder


def test_every_protocol_is_reported_with_its_refusals_and_no_faces(every_protocol):
    metrics = json.loads((every_protocol / "a/metrics.json").read_text())
    assert list(metrics) == list(PROTOCOLS)
    assert metrics["chip"]["not_assessed"] == {"unreadable": 1}
    assert metrics["chip"]["others"]["<lambda>"]["not_assessed"] == {"error": 2, "unreadable": 1}
    assert "data:image/jpeg" not in (every_protocol / "a/report.html").read_text()


def test_the_default_model_as_a_function_gets_the_same_scores(every_protocol):
    by_name, as_function = (scores_of(every_protocol / "a/scores.csv", name) for name in ("default", "as_function"))
    assert np.isfinite(by_name).sum() >= 12
    np.testing.assert_allclose(as_function, by_name, atol=1e-6)


def test_models_with_the_same_landmarks_keep_their_own_finders(every_protocol, screener, tmp_path):
    other = shutil.copytree(SHIPPED / "default", tmp_path / "other")
    card = json.loads((other / "card.json").read_text())
    (other / "card.json").write_text(json.dumps(card | {"name": "other", "finder": "dlib"}))
    evaluate(every_protocol / "set", tmp_path / "report", models=["default", other], protocols="published", draws=0)
    alone = [screener.check(HOPPER).score, Screener(other).check(HOPPER).score]
    together = [float(row["score"]) for row in rows_of(tmp_path / "report/scores.csv", label="bona_fide")[:2]]
    assert alone[0] != pytest.approx(alone[1], abs=1e-4)
    assert together == pytest.approx(alone, abs=1e-6)


def test_scores_of_exported_photos_join_the_report(every_protocol, monkeypatch):
    """The detector that ran here as a function runs again as another program would, on the files."""
    written = []
    monkeypatch.setattr("morphscan.evaluation.run.build_report", lambda *_: None)
    monkeypatch.setattr("morphscan.evaluation.run.write_output", lambda *given: written.append(given[2]))
    export, theirs = every_protocol / "export", every_protocol / "theirs.csv"
    files = {row["path"] for row in rows_of(export / "manifest.csv")}
    theirs.write_text("path,score\n" + "".join(f"{file},{redness(Image.open(export / file))}\n" for file in files))
    again = evaluate(every_protocol / "a/scores.csv", every_protocol / "b", scores=theirs, draws=0)
    joined = written[0].score[written[0].column("model") == "theirs"]
    np.testing.assert_array_equal(joined, scores_of(every_protocol / "a/scores.csv", "redness"))
    before = json.loads((every_protocol / "a/metrics.json").read_text())
    for name in set(PROTOCOLS) - {"small"}:
        assert (again[name]["mean"]["auc"], again[name]["warnings"]) == (before[name]["mean"]["auc"], [])


def test_an_export_never_goes_over_other_files(every_protocol):
    with pytest.raises(MorphscanError, match="another --export"):
        evaluate(every_protocol / "set", every_protocol / "c", export=every_protocol / "set")


@pytest.mark.parametrize(
    ("value", "outcome"),
    [(np.float32([0.5]), 0.5), (3, 3.0), (None, "no_score"), (np.nan, "no_score"), (np.inf, "no_score"), ([], "error")],
)
def test_what_a_function_may_return(value, outcome):
    assert GuardedFunction("mine", lambda _: value)(Image.new("RGB", (1, 1)), "a.jpg") == outcome


def test_a_function_that_cannot_be_imported_is_a_plain_error():
    with pytest.raises(MorphscanError, match="Cannot import the detector 'json:nothing': AttributeError"):
        import_function("json:nothing")


def test_pairs_get_the_scores_that_check_gives(tmp_path, people, matcher, comparer):
    second, collins = people / "00.jpg", tmp_path / "collins.png"
    ImageOps.scale(Image.open(COLLINS), 1.6).save(collins)  # As it comes, the face is too small to be assessed.
    rows = [
        (HOPPER, "bona_fide", "h", second),
        (collins, "bona_fide", "c", collins),
        (MORPH, "morph", "h+c", second),
        (MORPH, "morph", "h+c", collins),
    ]
    with (tmp_path / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "subject", "reference"), *rows])
    (tmp_path / "mine.py").write_text("def width(image):\n    return image.width\n")
    options = ["--model", "default", "--model", "mine:width", "--protocols", "published", "--gallery", 1]
    options += ["--matcher", matcher, "--match-distance", 2, "--workers", 1]
    done = run("evaluate", "pairs.csv", "--output", "out", *options, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = [comparer.check(photo, reference) for photo, _, _, reference in rows]
    assert [result.score is None for result in results] == [False, True, False, False]
    scores = tmp_path / "out/scores.csv"
    for model, expected in (
        ("default", [result.score for result in results]),
        ("distance_alone", [result.comparison["distance"] for result in results]),
        ("default_photo_alone", [comparer.check(photo).score for photo in (HOPPER, collins, MORPH)]),
        ("width", [Image.open(photo).width for photo in (HOPPER, collins, MORPH)]),
    ):
        np.testing.assert_allclose(scores_of(scores, model), np.array(expected, float), atol=1e-4)
    published = json.loads((tmp_path / "out/metrics.json").read_text())["published"]
    assert (published["photos"], published["pairs"], published["not_assessed"]) == (3, 4, {"reference_is_a_copy": 1})
    assert (published["thresholds"], published["warnings"]) == (results[0].thresholds, [])
    assert published["methods"]["morph"]["mmpmr"] == 1
    assert published["attack"]["matchers"]["dlib"]["impostor_pairs"] == 2
    assert (tmp_path / "out/report.html").read_text().count("data:image/jpeg") == 2


def test_references_without_a_matcher_are_a_set_up_error(tmp_path, monkeypatch):
    monkeypatch.delenv("MORPHSCAN_MATCHER", raising=False)
    (tmp_path / "pairs.csv").write_text(f"path,label,reference\n{HOPPER},bona_fide,{COLLINS}\n")
    with pytest.raises(MorphscanError, match="needs a face matcher"):
        evaluate(tmp_path / "pairs.csv", tmp_path / "out")


def test_a_slow_photo_is_not_assessed(tmp_path, every_protocol):
    metrics = evaluate(every_protocol / "set", tmp_path, protocols="small", time_limit=0.001)
    assert metrics["small"]["not_assessed"] == {"too_slow": 1}
