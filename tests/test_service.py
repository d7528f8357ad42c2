import base64
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from conftest import HOPPER, MORPH, assert_one_line_error, json_lines, run, serving

from morphscan.photos.decode import decode

KEY = "a-long-secret-for-tests"
FORM = {"content-type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="photo"; filename="a.jpg"\r\n\r\n'


def post(address, data, name="a.jpg", **options):
    return httpx.post(f"{address}/v1/check", files={"photo": (name, data)}, timeout=60, **options)


def test_the_service_answers_as_the_command_line_does(service):
    answer = post(service, MORPH.read_bytes(), str(MORPH)).json()
    (printed,) = json_lines(run("check", "--json", MORPH).stdout)
    for key in ("score", "detectors"):
        assert answer.pop(key) == pytest.approx(printed.pop(key), abs=1e-5)
    assert answer == printed
    assert httpx.get(f"{service}/v1/model").json()["hash"] == answer["model"]["hash"]


def test_pictures_come_only_on_request(service, hopper):
    answer = post(service, HOPPER.read_bytes(), "фото.jpg", params={"heatmap": True}).json()
    assert answer["path"] == "фото.jpg"
    for url in (answer["heatmap"], answer["photo"]["url"]):
        assert decode(base64.b64decode(url.split(",")[1]))[0].size == hopper.size


def test_a_bad_photo_is_a_result_and_is_counted(service):
    def count():
        lines = httpx.get(f"{service}/metrics").text.splitlines()
        return next(float(line.split()[-1]) for line in lines if 'not_assessed_total{reason="unreadable"}' in line)

    before = count()
    assert post(service, b"no").json()["reason"] == "unreadable"
    assert count() == before + 1


@pytest.mark.parametrize(
    ("status", "request_"),
    [
        (415, {"json": {}}),
        (400, {"files": {"picture": b"x"}}),
        (400, {"files": [("photo", b"x"), ("photo", b"y")]}),
        (400, {"content": b"nonsense", "headers": FORM}),
        (400, {"content": PART + b"cut short", "headers": FORM}),
        (413, {"files": {"photo": bytes(4_100_000)}}),
        (413, {"content": iter([PART, *[bytes(100_000)] * 41]), "headers": FORM}),
        (422, {"files": {"photo": b"x"}, "params": {"heatmap": "maybe"}}),
        (403, {"files": {"photo": b"x"}, "headers": {"origin": "https://other.example"}}),
        (403, {"files": {"photo": b"x"}, "headers": {"host": "other.example"}}),
    ],
)
def test_a_bad_request_gets_a_plain_message(service, status, request_):
    answer = httpx.post(f"{service}/v1/check", **request_)
    assert answer.status_code == status
    assert answer.json()["detail"].endswith(".")


def test_a_crowd_gets_right_answers_or_503(service, screener):
    photos = [HOPPER, MORPH] * 32
    scores = {path: screener.check(path).score for path in (HOPPER, MORPH)}
    with httpx.Client(timeout=60) as client, ThreadPoolExecutor(64) as threads:
        answers = threads.map(
            lambda path: client.post(f"{service}/v1/check", files={"photo": path.read_bytes()}), photos
        )
        assert client.get(f"{service}/healthz").status_code == 200
        answers = list(answers)
    assert {answer.status_code for answer in answers} == {200, 503}
    for path, answer in zip(photos, answers, strict=True):
        if answer.status_code == 200:
            assert answer.json()["score"] == pytest.approx(scores[path], abs=1e-5)
        else:
            assert answer.headers["retry-after"] == "1"


def test_leaving_loopback_needs_a_key():
    assert_one_line_error(
        run("serve", "--host", "0.0.0.0", env=os.environ | {"MORPHSCAN_API_KEY": ""}), "needs an API key"
    )


def test_a_key_no_disk_a_lost_worker_and_a_clean_stop(tmp_path):
    with serving("--workers", 1, MORPHSCAN_API_KEY=KEY, TMPDIR=str(tmp_path)) as (process, address):
        auth = {"authorization": f"Bearer {KEY}"}
        assert (
            post(address, b"x").status_code
            == post(address, b"x", headers={"authorization": "Bearer no"}).status_code
            == 401
        )
        assert httpx.get(f"{address}/metrics").status_code == 401
        server = psutil.Process(process.pid)
        next(child for child in server.children() if "spawn_main" in " ".join(child.cmdline())).kill()
        assert [post(address, b"x", headers=auth).status_code for _ in range(2)] == [503, 200]

        def upload():
            yield PART + HOPPER.read_bytes() + bytes(3_000_000)
            time.sleep(0.5)
            assert not [file for file in server.open_files() if file.path.startswith(str(tmp_path))]
            process.terminate()
            time.sleep(0.5)
            yield b"\r\n--b--\r\n"

        answer = httpx.post(f"{address}/v1/check", content=upload(), headers=FORM | auth, timeout=60)
        assert answer.json()["decision"] == "bona_fide"
        assert process.communicate(timeout=30)[1] == ""


def test_schemathesis_finds_no_server_error(service, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{service}/openapi.json",
        "--checks",
        checks,
        "--max-examples",
        "25",
        "--seed",
        "0",
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stdout
    assert "Tested: 4" in done.stdout
