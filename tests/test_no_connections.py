"""Commands run in a network namespace with no route, where the kernel counts every attempt, native code's too."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from fdp_core.drives.folder import write_folder
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.networks.hub import import_transformers
from tests.conftest import ROOT

ISOLATED = ["unshare", "--map-root-user", "--net"]
COMMANDS = """
import sys
from fdp_core.cli import main

drive, hub_model, recipe = sys.argv[1:]
main(["export", "--out", "fdp.onnx"])
main(["predict", drive, "--out", "out", "--horizons", "0", "--bag", "bag", "--video", "out.mp4"])
main(["eval", drive, "--horizons", "0", "--model", hub_model])
main(["train", recipe, "--data", drive, "--out", "run", "--stage", "measured", "--steps", "1", "--no-pretrained",
      "--set", "batch_size=1", "samples.synthetic_share=0"])
"""

pytestmark = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode != 0,
    reason="this machine allows no network namespace",
)


def traces(folder, script, *arguments):
    """The number of attempts to connect or send, and the files left in a fresh home folder."""
    (home := folder / "home").mkdir()
    # Nothing else is inherited: the tests' own opt-outs, or a variable such as CI, would hide a fault.
    environment = {name: os.environ[name] for name in ("PATH", "OMP_NUM_THREADS") if name in os.environ}
    counted = '"$@" && cat /proc/net/snmp* > counters'
    subprocess.run(
        [*ISOLATED, "sh", "-c", counted, "sh", sys.executable, "-c", script, *arguments],
        cwd=folder,
        env=environment | {"HOME": str(home), "PYTHONPATH": str(ROOT), "CUDA_VISIBLE_DEVICES": ""},
        check=True,
    )
    counters = (folder / "counters").read_text()
    names, values = (line.split() for line in counters.splitlines()[:2])
    attempts = [values[names.index("OutNoRoutes")], *re.findall(r"Ip6OutNoRoutes\s+(\d+)", counters)]
    return sum(map(int, attempts)), [str(path.relative_to(home)) for path in home.rglob("*") if path.is_file()]


def test_an_attempt_and_a_file_would_be_noticed(tmp_path):
    script = (
        "import pathlib, socket; socket.socket().connect_ex(('127.0.0.1', 9)); (pathlib.Path.home() / 'id').touch()"
    )
    assert traces(tmp_path, script) == (1, ["id"])


def test_the_commands_open_no_connection_and_leave_nothing_at_home(metric, tmp_path):
    write_folder(SyntheticDrive(frames=6), tmp_path / "drive")
    assert traces(tmp_path, COMMANDS, "drive", metric, ROOT / "params/recipes/default.yaml") == (0, [])


def test_a_download_says_nothing_about_the_machine(monkeypatch):
    """Even if the host program imported huggingface_hub first."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", False)
    assert import_transformers("this test").utils.hub.http_user_agent().endswith("telemetry/off")
