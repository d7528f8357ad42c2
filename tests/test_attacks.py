"""MMPMR and the morphing attack potential, against cases worked by hand."""

import numpy as np
import pytest

from morphscan import MorphscanError, evaluate
from morphscan.evaluation.plots import Plot
from morphscan.metrics.attack import attack_potential, fewest_matches, match_threshold

DETECTOR = """path,label,subject,score
a,bona_fide,A,1
b,bona_fide,B,3
m1,morph,A+B,2
m2,morph,A+B,4
m3,morph,A+B,0
m4,morph,A+B,5
"""
# Distances to A's two references, then to B's. At 0.5, the worse-matched person has 2, 1, 0 and 0 matches.
FIRST = {"m1": (0.1, 0.5, 0.2, 0.3), "m2": (0.9, 0.4, 0.2, 0.2), "m3": (0.1, 0.1, 0.6, 0.7), "m4": ("", "", 0.1, 0.1)}
# Similarities. At 70, the worse-matched person has 1, 0, 2 and 0 matches.
SECOND = {"m1": (80, 10, 70, 90), "m2": (10, 10, 90, 90), "m3": (90, 90, 90, 90), "m4": (10, 10, 10, 10)}


def match_file(path, measure, values, threshold="", more=()):
    rows = [
        f"{morph},{reference},{reference[0].upper()},{value},{threshold}"
        for morph, row in values.items()
        for reference, value in zip(("a1", "a2", "b1", "b2"), row, strict=True)
    ]
    path.write_text("\n".join([f"path,reference,reference_subject,{measure},threshold", *rows, *more]))
    return path


@pytest.fixture
def measured(tmp_path, monkeypatch):
    """Evaluates `DETECTOR`, with an empty plot in place of those that take long to draw."""
    monkeypatch.setattr("morphscan.evaluation.report.protocol_plots", lambda *_: [Plot("det", "", {"svg": b""})])
    (tmp_path / "scores.csv").write_text(DETECTOR)
    return lambda **options: evaluate(tmp_path / "scores.csv", tmp_path / "out", draws=0, **options)["published"]


def test_the_least_matched_person_decides():
    assert fewest_matches([[0.1, 0.2, 0.9], [0.5, np.nan]], 0.5) == 1
    assert fewest_matches([[0.1], [0.51]], 0.5) == 0


def test_the_matrix_by_hand():
    matches = [[3, 3], [2, 1], [0, 1], [0, 0]]
    assert attack_potential(matches, 3).tolist() == [[0.75, 0.5], [0.5, 0.25], [0.25, 0.25]]


@pytest.mark.parametrize(("rate", "accepted"), [(0.001, 0), (0.01, 1), (0.29, 29), (0.295, 29)])
def test_a_threshold_accepts_as_many_impostors_as_its_rate_allows(rate, accepted):
    impostors = np.arange(100.0)[::-1]
    threshold = match_threshold(impostors, rate)
    assert (impostors <= threshold).sum() == accepted
    assert threshold == pytest.approx(accepted)


def test_two_matchers_from_files(tmp_path, measured):
    first = match_file(tmp_path / "first.csv", "distance", FIRST)
    second = match_file(tmp_path / "second.csv", "similarity", SECOND, threshold=70)
    metrics = measured(match_scores=[first, second], match_distance=0.5)
    assert metrics["methods"]["morph"]["mmpmr"] == metrics["mean"]["mmpmr"] == 0.5
    assert metrics["attack"]["matchers"]["second"]["threshold"] == 70
    assert metrics["attack"]["potential"] == {"morph": [[0.75, 0.25], [0.5, 0]]}
    # m1 and m2 succeed. They score 2 and 4, against the genuine 1 and 3.
    successful = metrics["methods"]["morph"]["successful"]
    assert (successful["morphs"], successful["auc"], metrics["mean"]["auc"]) == (2, 0.75, 0.625)
    assert "75.0 & 25.0" in (tmp_path / "out/tables/published-attack-potential.tex").read_text()


def test_a_distance_is_not_dropped_in_silence_for_similarities(tmp_path, measured):
    file = match_file(tmp_path / "m.csv", "similarity", SECOND, threshold=70)
    assert "--match-distance is not used" in measured(match_scores=file, match_distance=0.5)["warnings"][0]


def test_a_threshold_from_the_sets_own_impostors(tmp_path, measured):
    genuine = ["a,a1,,0.01", "a,b1,,0.15", "a,b2,,0.35", "b,a1,,0.8", "b,a2,,0.9"]
    file = match_file(tmp_path / "m.csv", "distance", FIRST, more=genuine)
    metrics = measured(match_scores=file, false_match_rate=0.25)
    matcher = metrics["attack"]["matchers"]["m"]
    assert (matcher["impostor_pairs"], matcher["false_match_rate"]) == (4, 0.25)
    assert (matcher["threshold"], matcher["mmpmr"]["morph"]) == pytest.approx((0.35, 0.25))
    assert metrics["warnings"] == []
    assert "too few" in measured(match_scores=file)["warnings"][0]


def test_two_references_of_one_person_are_no_attack(tmp_path, measured):
    (tmp_path / "m.csv").write_text(
        "path,reference,reference_subject,distance\nm1,a1,A,0\nm1,a2,A,0\nm2,x,,0\nm2,y,,1\nm3,x,,0\nm3,y,,0\nm3,z,,0"
    )
    metrics = measured(match_scores=tmp_path / "m.csv", match_distance=0.5)
    assert metrics["methods"]["morph"]["mmpmr"] == 0
    assert "leaves out 3 of 4 morphs" in metrics["warnings"][0]


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("path,reference,score\nm1,a,1", {}, "either 'distance' or 'similarity'"),
        ("path,reference,distance\nm1,a,1\nm1,a,2", {}, "row 3: an earlier row gives this pair another value"),
        ("path,reference,distance\nm1,a,close", {}, "row 2: the distance 'close' is not a plain number"),
        ("path,reference,distance\nother,a,1", {}, "no score for any morph"),
        ("path,reference,distance\nm1,a,1", {"false_match_rate": 1}, "write 0.001"),
        ("path,reference,distance\nm1,a,1", {"false_match_rate": 0.1, "match_distance": 1}, "not both"),
    ],
)
def test_bad_input_names_the_cause(tmp_path, measured, text, options, words):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(MorphscanError, match=words):
        measured(match_scores=tmp_path / "m.csv", **options)
