import re
from importlib import metadata

import pytest

from fdp_core.cli import main
from fdp_core.cli.doctor import ros_faults
from fdp_core.networks.default.compiled import CompiledRuntime
from tests.conftest import ROOT


def test_the_version_is_the_packages(capsys):
    main(["--version"])
    assert capsys.readouterr().out == f"fdp {metadata.version('fdp')}\n"


def test_the_compiled_network_agrees_with_torch_and_a_wrong_one_is_caught(capsys, monkeypatch):
    main(["doctor", "--device", "cpu"])
    printed = capsys.readouterr().out
    assert "ONNX Runtime" in printed
    assert float(re.search(r"within ([\d.]+)%", printed)[1]) < 0.2
    run = CompiledRuntime.__call__
    monkeypatch.setattr(
        CompiledRuntime, "__call__", lambda *given: (own := run(*given))._replace(log_depth=own.log_depth + 0.2)
    )
    with pytest.raises(SystemExit, match="differs from the CPU's by"):
        main(["doctor", "--device", "cpu"])


def test_a_runtime_that_is_not_here_is_named():
    with pytest.raises(SystemExit, match=r"runtime must be one of auto, torch, .*cpu here, not 'azure'"):
        main(["doctor", "--runtime", "azure"])


@pytest.mark.parametrize(
    ("environment", "fault"),
    [
        ({}, "FASTRTPS_DEFAULT_PROFILES_FILE is not set"),
        ({"ROS_DISTRO": "kilted", "FASTRTPS_DEFAULT_PROFILES_FILE": "x"}, "FASTDDS_DEFAULT_PROFILES_FILE is not set"),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "absent.xml"}, "cannot be read"),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": f"{ROOT}/ros2_ws/src/fdp_ros/package.xml"}, "no shared-memory"),
        ({"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp"}, ""),
    ],
)
def test_what_is_wrong_with_dds_is_named(environment, fault):
    found = " ".join(ros_faults(environment))
    assert fault in found if fault else not found
