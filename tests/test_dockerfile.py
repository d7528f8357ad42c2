"""The Dockerfile's commands, run with no container engine. A folder stands in for the image's root."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
from conftest import HOPPER
from serving import listening

ROOT = Path(__file__).parent.parent


def test_the_image_installs_serves_and_writes_nothing(tmp_path):
    lines = [line for line in (ROOT / "Dockerfile").read_text().splitlines() if line and not line.startswith("#")]
    steps = [line.split(" ", 1) for line in lines]
    last = dict(steps)
    build, installed = tmp_path / "build", tmp_path / "installed"
    path = os.pathsep.join([str(installed / "bin"), str(Path(sys.executable).parent), os.defpath])
    # The dependencies and the build backend are this environment's, so that no registry is needed.
    pip = {"PIP_TARGET": str(installed), "PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    build.mkdir()
    for verb, rest in steps:
        rest = rest.replace("/build", str(build))
        if verb == "COPY":
            *sources, target = rest.split()
            for source in sources:
                copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                copy(ROOT / source, target)
        elif verb == "RUN":
            subprocess.run(rest, shell=True, check=True, env=os.environ | pip | {"PATH": path, "PIP_COMPILE": "0"})

    home = tmp_path / "home"
    home.mkdir()
    before = set(tmp_path.rglob("*"))
    environment = dict(setting.split("=") for setting in shlex.split(last["ENV"]))
    assert environment["MORPHSCAN_HOST"] == "0.0.0.0"
    environment |= {"PATH": path, "PYTHONPATH": str(installed), "HOME": str(home), "TMPDIR": str(home)}
    environment |= {"MORPHSCAN_HOST": "127.0.0.1", "MORPHSCAN_PORT": "0", "MORPHSCAN_WORKERS": "1"}
    with listening(json.loads(last["CMD"]), cwd=home, **environment) as (_, address):
        assert httpx.post(f"{address}/v1/check", files={"photo": HOPPER.read_bytes()}, timeout=60).json()["face"]
        assert httpx.get(f"{address}/page/main.js").headers["content-type"].startswith("text/javascript")
        environment["MORPHSCAN_PORT"] = str(httpx.URL(address).port)
        subprocess.run(json.loads(last["HEALTHCHECK"].split(" CMD ")[1]), check=True, env=environment)
        assert set(tmp_path.rglob("*")) == before
    assert int(last["USER"].split(":")[0]) > 0
