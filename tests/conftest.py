import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from morphscan import Screener
from morphscan.matching.file import DLIB_FILE, VARIABLE
from morphscan.photos.decode import decode
from morphscan.synthesis import degrade
from morphscan.synthesis.warp import remap, source_map

EXAMPLES = Path(__file__).parent.parent / "examples"
HOPPER, COLLINS, MORPH = (EXAMPLES / name for name in ("hopper.jpg", "collins.jpg", "morph.jpg"))
COMMAND = [sys.executable, "-m", "morphscan"]

# A developer's own matcher must not reach the tests.
os.environ.pop(VARIABLE, None)


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_one_line_error(done, words):
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1, done.stderr
    assert words in done.stderr


@pytest.fixture(scope="session")
def screener():
    return Screener()


@pytest.fixture(scope="session")
def matcher():
    """The path of dlib's descriptor. The `dev` extra installs a package that holds a copy."""
    package = find_spec("face_recognition_models")
    if package is None:
        pytest.skip("the dev extra, which holds a face matcher, is not installed")
    return Path(package.origin).parent / "models" / DLIB_FILE


@pytest.fixture(scope="session")
def comparer(matcher):
    return Screener(matcher=matcher)


@pytest.fixture(scope="session")
def hopper():
    return decode(HOPPER)[0]


@pytest.fixture(scope="session")
def portrait(screener, hopper):
    return screener.locator([hopper])


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("MORPHSCAN_DATA"):
        pytest.skip("MORPHSCAN_DATA does not name the folder of real photos")
    return Path(os.environ["MORPHSCAN_DATA"])


@pytest.fixture(scope="session")
def people(tmp_path_factory, portrait):
    """Forty pictures that count as different photos: one face, reshaped and relit."""
    folder = tmp_path_factory.mktemp("people")
    head = portrait.trimmed(4.5).scaled(66)
    for number in range(40):
        rng = np.random.default_rng(number)
        where = source_map(head.points, head.points + rng.normal(0, 1, head.points.shape), head.image.size)
        light = Image.fromarray(rng.uniform(0.45, 1.2, (7, 7)).astype(np.float32)).resize(head.image.size)
        pixels = (remap(np.asarray(head.image), where) * np.asarray(light)[..., None]).clip(0, 255)
        degrade.grain(Image.fromarray(pixels.astype(np.uint8)), 2, rng).save(folder / f"{number:02}.jpg", quality=92)
    return folder


def another_photo(portrait, seed=0):
    """Stands in for a second photo of the person: the face reshaped enough not to be a copy, and relit."""
    head, rng = portrait.trimmed(4.5).scaled(66), np.random.default_rng(seed)
    where = source_map(head.points, head.points + rng.normal(0, 1.6, head.points.shape), head.image.size)
    light = Image.fromarray(rng.uniform(0.75, 1.1, (4, 4)).astype(np.float32)).resize(head.image.size)
    pixels = remap(np.asarray(head.image), where) * np.asarray(light)[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="session")
def live(tmp_path_factory, portrait):
    """The path of a reference for HOPPER."""
    path = tmp_path_factory.mktemp("live") / "live.png"
    another_photo(portrait).save(path)
    return path
