import numpy as np
import pytest
from scipy.sparse.linalg import spsolve

from fdp_core import Camera
from fdp_core.cli import main
from fdp_core.drives import open_drive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, wall
from fdp_core.geometry.poses import base_from_mounted_camera, compose, invert
from fdp_core.training.paper.filled import FilledDepth
from fdp_core.training.paper.levin import fill, levin_system, solve
from tests.bags import MOUNT, cloud, transforms, write_bag

DRIVE = SyntheticDrive(World((wall(20),), speed_mps=10), Camera(64, 32, 1000, 1000, 31.5, 15.5), frames=4)
BASE_FROM_LIDAR = compose(np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), (0.5, 0, 2))


def test_levins_weights_by_hand():
    grey, depth_m = np.array([[0, 0, 0], [0, 0, 0], [0, 0, 255]], np.uint8), np.full((3, 3), np.nan)
    depth_m[1, 1] = 7
    matrix, right = levin_system(grey, depth_m)
    odd = np.exp(-1 / (0.6 * 8 / 81))
    assert matrix.toarray()[4] * (7 + odd) == pytest.approx([-1, -1, -1, -1, 2 * (7 + odd), -1, -1, -1, -odd], rel=1e-4)
    assert matrix.toarray()[0] * 3 == pytest.approx([3, -1, 0, -1, -1, 0, 0, 0, 0])
    assert right.tolist() == [0, 0, 0, 0, 7, 0, 0, 0, 0]


@pytest.mark.parametrize("seed", range(4))
def test_the_solver_agrees_with_a_direct_solve(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(16, 90, 2))
    grey = np.kron(rng.integers(256, size=(12, 12)), np.ones((8, 8)))[: shape[0], : shape[1]].astype(np.uint8)
    system = levin_system(grey, np.where(rng.random(shape) < 0.02, rng.uniform(2, 80, shape), np.nan))
    assert solve(*system, shape) == pytest.approx(spsolve(*system), abs=1 / 256)


def test_depth_spreads_up_to_an_edge_and_no_further():
    grey, depth_m = np.zeros((20, 40), np.uint8), np.full((20, 40), np.nan, np.float32)
    grey[:, 30:], depth_m[10, 0], depth_m[10, 31] = 200, 10, 50
    dense = fill(grey, depth_m)
    assert (dense[:, :30].max(), dense[:, 30:].min()) == pytest.approx((10, 50), abs=2)


def lidar_bag(path, late_s=0.03, linked=True):
    """Each sweep is taken 0.3 m further on than its image. The third image has none."""
    lidar_from_camera = invert(BASE_FROM_LIDAR) @ base_from_mounted_camera(MOUNT)
    extra = [("/tf_static", transforms(0, ("base_link", "lidar", BASE_FROM_LIDAR)))] if linked else []
    for index in (0, 1):
        points = DRIVE.camera.rays()[2::4, 2::4].reshape(-1, 3) * (20 - index - 0.3)
        points = np.vstack([points @ lidar_from_camera[:3, :3].T + lidar_from_camera[:3, 3], [np.nan] * 3])
        extra.append(("/points", cloud(100 + index / 10 + late_s, points)))
    return str(write_bag(path, DRIVE, extra=extra))


def test_a_bag_becomes_a_drive_folder_whose_maps_are_filled_once(tmp_path, capsys):
    main(["prepare", lidar_bag(tmp_path / "bag"), "--out", str(tmp_path / "drive")])
    drive = open_drive(tmp_path / "drive")
    assert (drive.camera, [drive.has_depth(index) for index in range(4)]) == (DRIVE.camera, [True, True, False, False])
    assert np.isfinite(drive.depth(1)).sum() == 128
    assert np.nanmean(drive.depth(1)) == pytest.approx(19, abs=0.01)
    assert drive.frame(3).pose == pytest.approx(DRIVE.frame(3).pose, abs=1e-4)

    for expected in ("Filled 2 maps", "Filled 0 maps"):
        main(["prepare", str(tmp_path / "drive"), "--out", str(tmp_path / "filled")])
        assert expected in capsys.readouterr().out
    assert FilledDepth(tmp_path / "filled").read(drive, 1) == pytest.approx(np.full((32, 64), 19), abs=0.01)
    assert len(list((tmp_path / "filled").rglob("*.png"))) == 2


@pytest.mark.parametrize(
    ("fault", "cause"), [({"linked": False}, "does not link the lidar"), ({"late_s": 9}, "one clock")]
)
def test_a_bag_that_cannot_be_labelled_leaves_nothing(tmp_path, fault, cause):
    with pytest.raises(SystemExit, match=cause):
        main(["prepare", lidar_bag(tmp_path / "bag", **fault), "--out", str(tmp_path / "drive")])
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]
