"""These run when MORPHSCAN_DATA names a folder with portraits/, frll-dev/ and inputs/."""

import shutil

import pytest
from conftest import HOPPER, run

from morphscan import Screener, evaluate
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


def test_the_default_model_keeps_its_accuracy(data, tmp_path):
    published = evaluate(data / "frll-dev", tmp_path, protocols="published", draws=0, workers=2)["published"]
    assert published["not_assessed"] == {}
    assert published["mean"]["eer"] <= 0.05
    careful = published["methods"]["amsl"]
    assert careful["eer"] <= 0.04
    assert careful["macer_at_review"] <= 0.2
    assert careful["bscer_at_review"] <= 0.02


def test_public_format_samples(data, screener):
    for path in (data / "inputs").iterdir():
        reasons = [None] if path.name.startswith(("ICAO", "Datagroup")) else [None, "no_face", "face_too_small"]
        assert screener.check(path).reason in reasons, path.name


@pytest.mark.parametrize(("name", "box"), [("001_03", (468, 361, 892, 995)), ("003_03", (467, 398, 900, 964))])
def test_retinaface_gives_the_reference_boxes(data, retinaface, name, box):
    (face,) = find_faces(RetinaFace.from_published(retinaface), decode(data / f"frll-dev/raw/{name}.jpg")[0])
    assert face.box == pytest.approx(box, abs=5)


def test_the_paper_preset_takes_a_step_and_scores_a_photo(retinaface, people, tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    for path in sorted(people.iterdir())[:4]:
        (photos / path.name).symlink_to(path)
    changes = ["validation_morphs = 1"]
    changes += [
        f"detectors.{name}.{key} = 1" for name in ("pixels", "features") for key in ("schedule.batch", "spec.steps")
    ]
    options = ["--preset", "paper", "--retinaface", retinaface, "--examples", 1, *(f"--set={c}" for c in changes)]
    done = run("train", photos, *options, "--output", tmp_path / "paper")
    assert done.returncode == 0, done.stderr
    result = Screener(tmp_path / "paper").check(HOPPER)
    assert list(result.detectors) == ["pixels", "features"]
    assert Screener(tmp_path / "paper").card.detectors["pixels"].spec.network.widths == (128, 256, 512)
    shutil.rmtree(tmp_path / "paper")  # Gigabytes.
