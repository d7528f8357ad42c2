"""These run when MORPHSCAN_DATA names a folder with portraits/, frll-dev/ and inputs/."""

import pytest

from morphscan import evaluate
from morphscan.detectors.retinaface import RetinaFace
from morphscan.faces.finder import find_faces
from morphscan.photos.decode import decode
from morphscan.training.landmarks import measure, read_labelled


@pytest.fixture
def retinaface(data):
    path = data.parent / "models/retinaface-mobilenet0.25.pth"
    if not path.exists():
        pytest.skip("no RetinaFace weights beside the data")
    return path


def test_faces_and_landmarks_on_the_calibration_split(data, screener):
    quality = measure(
        screener.locator, read_labelled(data / "portraits", data / "portraits/landmarks.npz", "calibration")
    )
    assert quality.found >= 0.99 * quality.photos
    assert quality.error <= 0.04


def test_the_default_model_beats_the_papers_figure(data, tmp_path):
    published = evaluate(data / "frll-dev", tmp_path, protocols="published", draws=0, workers=2)["published"]
    assert published["not_assessed"] == {}
    assert published["mean"]["eer"] <= 0.089


def test_public_format_samples(data, screener):
    for path in (data / "inputs").iterdir():
        reasons = [None] if path.name.startswith(("ICAO", "Datagroup")) else [None, "no_face", "face_too_small"]
        assert screener.check(path).reason in reasons, path.name


@pytest.mark.parametrize(("name", "box"), [("001_03", (468, 361, 892, 995)), ("003_03", (467, 398, 900, 964))])
def test_retinaface_gives_the_reference_boxes(data, retinaface, name, box):
    (face,) = find_faces(RetinaFace.from_published(retinaface), decode(data / f"frll-dev/raw/{name}.jpg")[0])
    assert face.box == pytest.approx(box, abs=5)
