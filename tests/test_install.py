import shutil
import subprocess
import sys
import zipfile

from tests.conftest import ROOT

# The wheel's copy comes first on the path, and neither ROS nor an extra may be imported.
PREDICT = """
import sys
sys.path.insert(0, "site")
sys.modules.update(dict.fromkeys(["rclpy", "tensorboard", "transformers", "onnxruntime", "onnxscript"]))
import fdp_core.cli, fdp_core.networks.model_files
assert "site/fdp_core" in str(fdp_core.networks.model_files.DEFAULT_MODEL)
fdp_core.cli.main(["predict", sys.argv[1], "--out", "out", "--horizons", "0.3"])
"""


def test_a_wheel_predicts_with_its_own_weights_outside_the_checkout(street_folder, tmp_path):
    (source := tmp_path / "source").mkdir()
    for name in ("fdp_core", "fdp_ros", "models", "params"):
        shutil.copytree(ROOT / name, source / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    shutil.rmtree(source)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    subprocess.run([sys.executable, "-c", PREDICT, street_folder], cwd=tmp_path, check=True)
    assert len(list((tmp_path / "out/300ms/depth").iterdir())) == 24


def test_the_node_imports_no_extra():
    code = "import sys, fdp_ros.node; print({'tensorboard', 'transformers', 'onnxscript'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
