import gc
import os
from pathlib import Path

import pytest

from fdp_core.drives.folder import FolderDrive, write_folder
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.networks.model_files import load_model
from fdp_core.program import switch_off_telemetry
from fdp_ros.local_dds import keep_dds_local

# Before anything imports rclpy. With its checks on, a field of the wrong type raises instead of crashing.
keep_dds_local()
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
switch_off_telemetry()  # before a test imports ONNX Runtime

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def cache_folder(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def no_collections():
    """As in the node's process, which freezes what it starts with: a cycle there is never freed."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def street_folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("drives") / "street"
    write_folder(SyntheticDrive(frames=24), path)
    return path


@pytest.fixture(scope="session")
def street(street_folder):
    return FolderDrive(street_folder)


@pytest.fixture(scope="session")
def real_data():
    path = Path(os.environ.get("FDP_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not path.is_dir():
        pytest.skip("no real drives here")
    return path


@pytest.fixture(scope="session")
def metric(tmp_path_factory):
    from tests.hub_models import depth_anything  # slow to import

    return depth_anything(tmp_path_factory.mktemp("metric"), "metric")
