import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
from conftest import COMMAND, MORPH, json_lines
from test_batch import wait_for_rows


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # Ray's switch for a one-machine cluster, which keeps every service on loopback.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # Or a busy machine starves the workers.
    import ray

    # Not under pytest's folder, whose path is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as folder:
        options = {"num_cpus": 2, "include_dashboard": False, "object_store_memory": 200_000_000}
        yield ray.init("local", _node_ip_address="127.0.0.1", _temp_dir=folder, **options).address_info["gcs_address"]
        ray.shutdown()


def test_ray_gives_local_scores_once_each_though_a_worker_is_killed(cluster, tmp_path, people, comparer, matcher):
    assert cluster.startswith("127.0.0.1:")
    shutil.copytree(people, tmp_path / "photos")
    shutil.copy(MORPH, tmp_path)
    # Every photo stands in several rows, and the last row has a reference.
    cases = [(f"photos/{number % 8:02}.jpg", "") for number in range(159)] + [("morph.jpg", "photos/00.jpg")]
    lines = [f"{number:05},{path},{reference}\n" for number, (path, reference) in enumerate(cases)]
    (tmp_path / "list.csv").write_text("id,path,reference\n" + "".join(lines))
    output = tmp_path / "r.jsonl"
    arguments = ["check", "--list", "list.csv", "--matcher", matcher, "--output", output, "--ray", cluster]
    with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path) as process:
        wait_for_rows(output, 1)
        busy = [p for p in psutil.Process().children(recursive=True) if "MapBatches" in " ".join(p.cmdline())]
        busy[0].kill()
        assert process.wait(300) in (0, 1)
    rows = sorted(json_lines(output.read_text()), key=lambda row: row["id"])
    assert [(row["id"], row["path"]) for row in rows] == [(f"{n:05}", path) for n, (path, _) in enumerate(cases)]
    assert rows[-1]["comparison"]["reference"] == "photos/00.jpg"
    local = {
        (path, reference): comparer.check(tmp_path / path, tmp_path / reference if reference else None).score
        for path, reference in set(cases)
    }
    assert [row["score"] for row in rows] == pytest.approx([local[case] for case in cases], abs=1e-5)


def test_a_file_that_crashes_or_stalls_fails_alone_on_a_cluster(cluster):
    script = Path(__file__).with_name("fatal_job.py")
    done = subprocess.run([sys.executable, script, cluster], capture_output=True, text=True, timeout=300)
    reasons = sorted((row["id"], row["reason"]) for row in json_lines(done.stdout))
    assert reasons == [("1", None), ("2", "unreadable"), ("3", "too_slow"), ("4", None)]
