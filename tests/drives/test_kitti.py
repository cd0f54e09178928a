import shutil

import cv2
import numpy as np
import pytest

from fdp_core import Camera, InputError
from fdp_core.drives import DriveOptions, KittiOptions, find_drives, open_drive
from fdp_core.drives.image_files import write_depth
from fdp_core.geometry.lidar import project_sweep
from fdp_core.geometry.poses import invert

CALIBRATION = {
    "cam_to_cam": "calib_time: 09-Jan-2012 13:57:47\nR_rect_00: 1 0 0 0 1 0 0 0 1\n"
    "S_rect_02: 64 32\nP_rect_02: 40 0 32 0 0 40 16 0 0 0 1 0\n"
    "S_rect_03: 64 32\nP_rect_03: 40 0 32 -20 0 40 16 0 0 0 1 0\n\n",
    "velo_to_cam": "R: 0 -1 0 0 0 -1 1 0 0\r\nT: 0 0 -1\r\n",
    "imu_to_velo": "R: 1 0 0 0 1 0 0 0 1\nT: -1 0 0\n",
}


def write_drive(root, number, frames=4, missing=()):
    """Northwards at 10 m/s. Sweep n holds one point, 10 + n metres ahead of the cameras."""
    day = root / "2011_09_26"
    path = day / f"2011_09_26_drive_{number:04d}_sync"
    for stream in ("image_02", "image_03", "oxts", "velodyne_points"):
        (path / stream / "data").mkdir(parents=True)
        late_s = [0.005 * (n % 2) * (stream == "oxts") for n in range(frames)]
        lines = [f"2011-09-26 13:02:{25 + n / 10 + late_s[n]:.9f}" for n in range(frames)]
        blank = missing if stream == "velodyne_points" else ()
        (path / stream / "timestamps.txt").write_text(
            "".join("\n" if n in blank else f"{line}\n" for n, line in enumerate(lines))
        )
    for name, text in CALIBRATION.items():
        (day / f"calib_{name}.txt").write_bytes(text.encode())
    for n in range(frames):
        for stream, suffix in (("image_02", "png"), ("image_03", "jpg")):
            cv2.imwrite(str(path / stream / "data" / f"{n:010d}.{suffix}"), np.full((32, 64, 3), n, np.uint8))
        latitude = 49 + np.degrees((n + 0.05 * (n % 2)) / 6378137)
        (path / "oxts/data" / f"{n:010d}.txt").write_text(f"{latitude:.13f} 8 116 0 0 {np.pi / 2} 10 0 10 0 0 0 0\n")
        if n not in missing:
            np.array([11 + n, 0, 0, 1], "<f4").tofile(path / "velodyne_points/data" / f"{n:010d}.bin")
    return path


def test_sweeps_pair_by_frame_number_in_both_cameras(tmp_path):
    path = write_drive(tmp_path, 9, missing=(0, 1))
    left, right = open_drive(path), open_drive(path, DriveOptions(kitti_camera=3))
    assert [left.has_depth(index) for index in range(4)] == [False, False, True, True]
    assert (left.depth(3)[16, 32], right.depth(2)[16, 30]) == pytest.approx((13, 12))
    assert np.diff(left.stamps) == pytest.approx([0.1] * 3, abs=1e-6)
    assert (invert(left.frame(0).pose) @ left.frame(1).pose)[:3, 3] == pytest.approx([0, 0, 1], abs=1e-4)
    assert (invert(left.frame(2).pose) @ right.frame(2).pose)[:3, 3] == pytest.approx([0.5, 0, 0], abs=1e-4)


@pytest.mark.parametrize("place", ["raw", "raw/data_depth_annotated", "data_depth_annotated", "elsewhere"])
def test_the_official_split_and_its_annotated_maps(tmp_path, place):
    for number in (1, 5, 119):
        write_drive(tmp_path / "raw", number)
    assert len(find_drives(tmp_path / "raw", "train")) == 4
    for split, number in (("train", 1), ("val", 5)):
        maps = tmp_path / place / split / f"2011_09_26_drive_{number:04d}_sync/proj_depth/groundtruth/image_02"
        maps.mkdir(parents=True)
        write_depth(maps / "0000000002.png", np.full((32, 64), number))
    options = KittiOptions(kitti_annotations=tmp_path / place if place == "elsewhere" else None)
    for split, number in (("train", 1), ("val", 5)):
        (drive,) = find_drives(tmp_path / "raw", split, options)
        assert (drive.has_depth(1), drive.depth(2).mean()) == (False, number)


def test_stamps_stay_with_their_frames_despite_blank_rows_or_missing_images(tmp_path):
    path = write_drive(tmp_path, 1)
    stamps, file = open_drive(path).stamps, path / "image_02/timestamps.txt"
    (path / "image_02/data/0000000001.png").rename(tmp_path / "aside")
    assert open_drive(path).stamps.tolist() == stamps[[0, 2, 3]].tolist()
    (tmp_path / "aside").rename(path / "image_02/data/0000000001.png")
    file.write_text("\n" + file.read_text().replace("\n", "\n\n"))
    assert open_drive(path).stamps.tolist() == stamps.tolist()


def test_a_bad_picture_is_skipped(tmp_path, caplog):
    path = write_drive(tmp_path, 1)
    (path / "image_02/data/0000000001.png").write_bytes(b"")
    assert [frame.rgb[0, 0, 0] for frame in open_drive(path)] == [0, 2, 3]
    assert "0000000001.png" in caplog.text


def test_faults_are_named(tmp_path):
    path = write_drive(tmp_path, 5)
    with pytest.raises(InputError, match=r"none of the 1 KITTI drives .* official train split"):
        find_drives(path, "train")
    (path / "velodyne_points/data/0000000001.bin").write_bytes(b"cut")
    with pytest.raises(InputError, match="cut short"):
        open_drive(path).depth(1)
    (path.parent / "calib_velo_to_cam.txt").write_text("R: 1 0 0\n")
    with pytest.raises(InputError, match="needs a line `R:` with 9 numbers"):
        open_drive(path)
    with pytest.raises(InputError, match=r"calib_cam_to_cam\.txt is missing"):
        open_drive(shutil.move(path, tmp_path))


def test_returns_that_show_through_a_surface_go_and_a_slope_stays():
    camera = Camera(200, 200, 700, 700, 100, 0)
    depth_m = np.full((200, 200), np.nan, np.float32)
    depth_m[20::5, :100:2] = 1.6 * 700 / np.arange(20, 200, 5)[:, None]  # the road
    depth_m[20::5, 120::2] = 8
    with_hidden = depth_m.copy()
    with_hidden[52, 151] = 30
    points = (camera.rays() * with_hidden[..., None]).reshape(-1, 3)
    assert project_sweep(np.vstack([points, 2 * points, -points]), camera) == pytest.approx(depth_m, nan_ok=True)


def test_the_projection_agrees_with_kittis_annotated_map(real_data):
    (path,) = (real_data / "kitti_raw_sample").glob("*/*_sync")
    annotated, lidar = open_drive(path), open_drive(path, DriveOptions(kitti_depth="lidar"))
    error = np.abs(lidar.depth(5) / annotated.depth(5) - 1)
    assert np.isfinite(error).sum() > 8000
    assert np.nanmedian(error) < 0.006
    steps = [(invert(lidar.frame(index).pose) @ lidar.frame(index + 1).pose)[2, 3] for index in range(5)]
    assert steps / np.diff(lidar.stamps) == pytest.approx([13.1] * 5, abs=0.2)  # the OXTS's own speed
