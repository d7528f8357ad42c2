import base64
import hashlib
import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from conftest import COLLINS, HOPPER, MORPH, assert_one_line_error, json_lines, run
from photo_files import JPEG, Pdf, nist_face, nist_file, zipped
from PIL import Image
from serving import encoded, listening, serving
from starlette.datastructures import Headers
from typer.main import get_command

from morphscan.cli.app import app
from morphscan.photos.decode import decode
from morphscan.service.access import Access
from morphscan.service.log_writer import MOST_WAITING_LINES, LogWriter

KEY = "a-long-secret-for-tests"
FORM = {"content-type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="photo"; filename="a.jpg"\r\n\r\n'


@pytest.fixture(scope="module")
def service(matcher):
    with serving("--queue", 6, "--queue-mb", 4, "--matcher", matcher) as (_, address):
        yield address


def post(address, photo, name="a.jpg", **options):
    return httpx.post(f"{address}/v1/check", files={"photo": (name, photo)}, timeout=60, **options)


def large_blank():
    """With no face to find, every size and turn is searched, which keeps a worker busy for a while."""
    return encoded(Image.new("L", (2000, 2000)))


def worker_of(process):
    return max(psutil.Process(process.pid).children(), key=lambda child: child.memory_info().rss)


def test_the_service_answers_as_the_command_line_does(service):
    answer = post(service, MORPH.read_bytes(), str(MORPH)).json()
    (printed,) = json_lines(run("check", "--json", MORPH).stdout)
    for key in ("score", "detectors"):
        assert answer.pop(key) == pytest.approx(printed.pop(key), abs=1e-5)
    del answer["checked_at"], printed["checked_at"]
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
        (400, {"files": {"reference": b"x"}}),
        (422, {"files": {"picture": b"x"}}),
        (422, {"files": {"photo": b"x", "live": b"y"}}),
        (422, {"files": {"photo": b"x"}, "data": {"heatmap": "true"}}),
        (422, {"files": {"photo": b"x"}, "params": {"reference": "live.jpg"}}),
        (422, {"files": {"photo": b"x", "id": b"\xff"}}),
        (422, {"files": {"photo": b"x"}, "data": {"id": "x" * 1025}}),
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
    photos = [HOPPER, MORPH] * 12
    scores = {path: screener.check(path).score for path in (HOPPER, MORPH)}
    with httpx.Client(timeout=60) as client, ThreadPoolExecutor(24) as threads:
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


def test_a_reference_and_an_id(service, comparer):
    files = {"photo": ("a.jpg", HOPPER.read_bytes()), "reference": ("live.jpg", COLLINS.read_bytes())}
    answer = httpx.post(f"{service}/v1/check", files=files, data={"id": "00417"}, timeout=60).json()
    expected = comparer.check(HOPPER, reference=COLLINS)
    assert (answer["id"], answer["comparison"]["reference"]) == ("00417", "live.jpg")
    assert answer["comparison"]["same_person"] is False
    assert answer["comparison"]["distance"] == pytest.approx(expected.comparison["distance"], abs=1e-5)
    assert answer["score"] == pytest.approx(expected.score, abs=1e-5)
    assert post(service, b"x", data={"id": " =1+1 é"}).json()["id"] == " =1+1 é"


def test_an_empty_reference_is_not_taken_for_none(service):
    files = {"photo": HOPPER.read_bytes(), "reference": b""}
    answer = httpx.post(f"{service}/v1/check", files=files, timeout=60).json()
    assert (answer["decision"], answer["reason"]) == ("not_assessed", "unreadable")


def test_a_photo_in_a_container_scores_as_it_does_alone(service, screener):
    pdf = Pdf()
    containers = [zipped({"scans/a.jpg": JPEG}), pdf.page(pdf.draw(JPEG)).save(), nist_file(nist_face(JPEG))]
    scores = [post(service, container).json()["score"] for container in containers]
    assert scores == pytest.approx([screener.check(JPEG).score] * 3, abs=1e-5)


@pytest.mark.parametrize(("status", "headers"), [(413, FORM), (415, {})])
def test_urllib_gets_its_refusal_after_a_long_upload(service, status, headers):
    request = urllib.request.Request(f"{service}/v1/check", PART + bytes(40_000_000), headers)
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
    assert refusal.value.code == status
    assert json.load(refusal.value)["detail"].endswith(".")


def test_only_the_probes_answer_under_any_host(service):
    def status(path):
        return httpx.get(service + path, headers={"host": "pod-7.internal"}, timeout=60).status_code

    assert [status(path) for path in ("/healthz", "/readyz", "/metrics", "/")] == [200, 200, 403, 403]


def test_the_api_docs_name_every_field_of_an_answer(service):
    html = httpx.get(f"{service}/docs").text
    answer = post(service, HOPPER.read_bytes(), params={"heatmap": True}).json()
    for name in [*answer, *answer["face"], "reference", "too_slow"]:
        assert f"<code>{name}</code>" in html
    assert "<script" not in html


def test_a_slow_photo_a_stalled_header_and_the_log():
    start = (
        "import morphscan.service.connections as c; c.HEADER_SECONDS = 1; from morphscan.cli.app import main; main()"
    )
    environment = {"MORPHSCAN_WORKERS": "1", "MORPHSCAN_TIME_LIMIT": "0.001", "MORPHSCAN_PORT": "0"}
    command = [sys.executable, "-c", start, "serve"]
    with listening(command, stdout=subprocess.PIPE, **environment) as (process, address):
        photo = HOPPER.read_bytes()
        slow = post(address, photo, "secret.jpg", data={"id": "secret-id"}, headers={"x-request-id": "trace-1"})
        assert (slow.json()["reason"], slow.json()["id"]) == ("too_slow", "secret-id")
        assert slow.json()["sha256"] == hashlib.sha256(photo).hexdigest()
        assert slow.headers["x-request-id"] == "trace-1"
        missing = httpx.get(f"{address}/secret.jpg", headers={"x-request-id": 'not "an" id'})

        for earlier in (b"", b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", httpx.URL(address).port), timeout=30) as connection:
                connection.sendall(earlier)
                time.sleep(0.1)
                connection.sendall(b"GET /healthz HTTP/1.1\r\nHo")
                assert connection.makefile("rb").read().count(b"200 OK") == bool(earlier)

        process.terminate()
        log = process.communicate(timeout=60)[0]
    _, checked, not_found, _ = json_lines(log)
    assert (checked["request_id"], checked["route"], checked["status"]) == ("trace-1", "/v1/check", 200)
    assert (checked["decision"], checked["reason"]) == ("not_assessed", "too_slow")
    assert (not_found["status"], not_found["request_id"]) == (404, missing.headers["x-request-id"])
    assert len(not_found["request_id"]) == 32
    assert "secret" not in log


def test_a_key_no_disk_a_lost_worker_and_a_clean_stop(tmp_path):
    with serving(stdout=subprocess.PIPE, MORPHSCAN_API_KEY=KEY, TMPDIR=str(tmp_path)) as (process, address):
        # Nobody reads the log, and these lines are more than a pipe's 64 kB.
        with httpx.Client(headers={"x-request-id": "x" * 128}) as client:
            assert all(client.get(f"{address}/healthz").is_success for _ in range(300))
        auth = {"authorization": f"Bearer {KEY}"}
        assert post(address, b"x").status_code == 401
        assert post(address, b"x", headers={"authorization": "Bearer no"}).status_code == 401
        assert httpx.get(f"{address}/metrics").status_code == 401
        unmatched = httpx.post(f"{address}/v1/check", files={"photo": b"x", "reference": b"y"}, headers=auth)
        assert unmatched.status_code == 422
        assert "--matcher" in unmatched.json()["detail"]

        # The worker stalls and then dies, with one request in hand and two waiting.
        worker = worker_of(process)
        with ThreadPoolExecutor(3) as threads:
            cpu_before = sum(worker.cpu_times()[:2])
            answers = [threads.submit(post, address, large_blank(), headers=auth)]
            while sum(worker.cpu_times()[:2]) < cpu_before + 0.1:
                time.sleep(0.005)
            worker.suspend()
            answers += [threads.submit(post, address, b"x", headers=auth) for _ in range(2)]
            try:
                assert httpx.get(f"{address}/readyz", timeout=60).status_code == 503
                assert httpx.get(f"{address}/healthz").status_code == 200
            finally:
                worker.kill()
            assert [answer.result().status_code for answer in answers] == [503, 200, 200]
        assert httpx.get(f"{address}/readyz", timeout=60).status_code == 200
        server = psutil.Process(process.pid)

        def upload():
            yield PART + HOPPER.read_bytes() + bytes(3_000_000)
            time.sleep(0.5)
            assert not [file for file in server.open_files() if file.path.startswith(str(tmp_path))]
            process.terminate()
            time.sleep(0.5)
            yield b"\r\n--b--\r\n"

        answer = httpx.post(f"{address}/v1/check", content=upload(), headers=FORM | auth, timeout=60)
        assert answer.json()["face"]
        assert (process.wait(timeout=30), process.stderr.read()) == (0, "")


def test_a_log_that_is_read_late_counts_the_lines_that_it_dropped(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        log = LogWriter(file.fileno())
        for number in range(MOST_WAITING_LINES + 3):
            log.write({"number": number})
        with log:
            while (tmp_path / "log").read_bytes().count(b"\n") < MOST_WAITING_LINES:
                time.sleep(0.01)
            log.write({"number": "next"})
    *kept, after_the_gap = json_lines((tmp_path / "log").read_text())
    assert kept == [{"number": number} for number in range(MOST_WAITING_LINES)]
    assert after_the_gap == {"number": "next", "dropped_before": 3}


def test_an_allowed_host_may_be_given_with_its_port(monkeypatch):
    monkeypatch.setenv("MORPHSCAN_API_KEY", KEY)
    access = Access.from_environment("127.0.0.1", ["Scan.example:8443"])
    assert access.refusal("/", Headers({"host": "scan.example:8443"})) is None
    assert access.refusal("/", Headers({"host": "other.example:8443"})).status_code == 403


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
        "10",
        "--seed",
        "0",
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stdout
    assert "Tested: 5" in done.stdout


def test_every_option_can_come_from_the_environment():
    command = get_command(app).commands["serve"]
    assert {option.envvar for option in command.params} == {
        f"MORPHSCAN_{option.name.upper()}" for option in command.params
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MORPHSCAN_QUEUE_MB", "7")
        patch.setenv("MORPHSCAN_ALLOW_HOST", "a.example b.example")
        patch.setenv("MORPHSCAN_PORT", "tcp://10.0.0.1:80")  # As Kubernetes sets it for a Service of this name.
        values = command.make_context("serve", []).params
    assert (values["queue_mb"], list(values["allow_host"]), values["port"]) == (7, ["a.example", "b.example"], 8000)
