"""The library inside other people's programs: threads, forks, devices and plain scripts."""

import hashlib
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import onnxruntime
import pytest
from conftest import COLLINS, HOPPER, MORPH
from PIL import Image
from pydantic import TypeAdapter

import morphscan
from morphscan import Case, MorphscanError, Result, ResultDict, Screener


def run_script(tmp_path, code):
    (tmp_path / "script.py").write_text(f"from morphscan import Screener\nHOPPER = {str(HOPPER)!r}\n{code}")
    return subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=180)


def test_a_result_can_be_traced_to_its_bytes_its_time_and_its_release(screener, hopper):
    result = screener.check(HOPPER, id="=1+1")
    assert (result.id, result.sha256) == ("=1+1", hashlib.sha256(HOPPER.read_bytes()).hexdigest())
    assert abs(datetime.fromisoformat(result.checked_at) - datetime.now(UTC)) < timedelta(hours=1)
    assert (result.version, result.comparison) == (morphscan.__version__, None)
    assert screener.check(io.BytesIO(b"abc")).sha256.startswith("ba7816bf8f01cfea")
    assert screener.check(hopper).sha256 is None
    assert result == replace(result, checked_at="1999-12-31T23:59:59Z") != replace(result, id="other")


def test_the_dict_form_is_the_result_s_own_and_fits_its_type(comparer):
    assert list(ResultDict.__annotations__) == [field.name for field in fields(Result) if field.repr]
    for result in (comparer.check(MORPH, reference=HOPPER), comparer.check(b"", reference=b"")):
        assert TypeAdapter(ResultDict).validate_python(result.to_dict(), strict=True) == result.to_dict()
    assert all(getattr(morphscan, name) for name in morphscan.__all__)


def test_threads_that_share_a_screener_get_the_serial_results(comparer):
    cases = [(HOPPER,), (COLLINS,), (MORPH, HOPPER), (HOPPER, COLLINS)]
    serial = [comparer.check(*case) for case in cases]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda case: comparer.check(*case), cases * 4)) == serial * 4


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_process_screens_and_exits(tmp_path):
    code = """
import os, signal, sys
from morphscan.workers import keep_to_threads
keep_to_threads(3)
screener = Screener()
first = screener.check(HOPPER)
for busy in (False, True):
    if os.fork() == 0:
        signal.alarm(60)
        sys.exit(busy and screener.check(HOPPER) != first)
    print(os.wait()[1], flush=True)
print(screener.check(HOPPER) == first)
"""
    assert run_script(tmp_path, code).stdout == "0\n0\nTrue\n"


@pytest.mark.parametrize("device", ["gpu", "CPU", "mps", "cuda:x", "cuda:99"])
def test_a_device_that_cannot_be_used_is_an_error(device):
    with pytest.raises(MorphscanError, match=f"'{device}'"):
        Screener(device=device)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_does_not_start_is_an_error(monkeypatch):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("CUDA may really start here")
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(MorphscanError, match="did not start"):
        Screener(device="cuda:0")


@pytest.mark.parametrize("one", ["a.jpg", HOPPER, b"bytes", io.BytesIO(), np.zeros((9, 9, 3), np.uint8)], ids=type)
def test_check_many_refuses_one_photo(screener, one):
    with pytest.raises(MorphscanError, match="list of photos"):
        screener.check_many(one)


@pytest.mark.parametrize("workers", [1, 2])
def test_check_many_takes_whatever_check_takes(comparer, hopper, workers):
    cut_short, pages = HOPPER.read_bytes()[:9000], io.BytesIO()
    Image.new("RGB", (50, 50)).save(pages, "tiff", save_all=True, append_images=[hopper])

    def cases():
        buffer = np.array(hopper)
        yield Case(buffer)
        buffer[:] = 0  # As a camera's loop would fill it again.
        with HOPPER.open("rb") as stream, Image.open(COLLINS) as image:
            yield Case(stream, image, "A-17")
        yield Case(Image.open(io.BytesIO(cut_short)))
        yield Case(Image.open(io.BytesIO(pages.getvalue())))

    expected = [comparer.check(case.photo, case.reference, case.id) for case in cases()]
    results = list(comparer.check_many(cases(), workers))
    assert [result.reason for result in results] == [None, None, "unreadable", None]
    assert [(r.id, r.message, r.sha256) for r in results] == [(r.id, r.message, r.sha256) for r in expected]
    assert [result.score for result in results] == pytest.approx([result.score for result in expected], abs=1e-5)


def test_what_is_no_photo_at_all_gets_a_result_that_says_so(screener):
    closed, at_its_end = io.BytesIO(b"abc"), io.BytesIO()
    closed.close()
    at_its_end.write(HOPPER.read_bytes())
    with HOPPER.open(encoding="utf-8") as in_text_mode:
        # None is what OpenCV's imread gives for a file that it cannot read.
        wrong = [None, [HOPPER], iter([]), closed, in_text_mode, io.StringIO("abc"), at_its_end, "a\0.jpg", "\ud800"]
        results = [screener.check(photo) for photo in wrong]
    assert {result.reason for result in results} == {"unreadable"}
    assert ["Pass a path" in result.message for result in results] == [True] * 6 + [False] * 3
    assert "seek(0)" in results[6].message
    assert list(screener.check_many(wrong[:4])) == results[:4]


def test_in_a_plain_script_a_stalled_or_fatal_photo_fails_alone(tmp_path):
    code = """
import os, time
parent = os.getpid()
class Hostile(os.PathLike):
    def __init__(self, harm):
        self.harm = harm
    def __fspath__(self):
        if os.getpid() != parent:
            self.harm()
        return HOPPER
photos = [Hostile(lambda: time.sleep(600)), Hostile(lambda: os._exit(1))]
screener = Screener()
print(*(result.reason for result in screener.check_many(photos[:1], time_limit=0.5)))
print(*(result.reason for result in screener.check_many([photos[1], HOPPER])))
"""
    assert run_script(tmp_path, code).stdout == "too_slow\nunreadable None\n"


@pytest.mark.parametrize(
    "error",
    [MemoryError(), RuntimeError("Exception during run: std::bad_alloc"), cv2.error("(-4:Insufficient memory)")],
    ids=["Python", "ONNX Runtime", "OpenCV"],
)
def test_running_out_of_memory_is_called_that(screener, monkeypatch, error):
    def detect(_portrait):
        raise error

    monkeypatch.setattr(screener.model, "detect", detect)
    result = screener.check(HOPPER)
    assert (result.reason, "not enough memory" in result.message) == ("too_large", True)
