"""Videos and plain pictures in; a video and a bag out."""

import shutil

import cv2
import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from fdp_core import Camera, InputError
from fdp_core.cli import main
from fdp_core.drives import DriveOptions, open_drive
from fdp_core.drives.image_files import read_depth


@pytest.fixture(scope="module")
def video(street, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "Drive one.MP4"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (640, 200))
    for index in range(8):
        writer.write(street.frame(index).rgb[..., ::-1].copy())
    writer.release()
    return path


def test_a_video_with_a_field_of_view(video, street):
    frames = list(open_drive(video, DriveOptions(fov=90)))
    assert [frame.stamp for frame in frames] == pytest.approx(np.arange(8) / 10)
    assert frames[0].camera.matrix == pytest.approx(Camera(640, 200, 320, 320, 319.5, 99.5).matrix)
    assert cv2.absdiff(frames[7].rgb, street.frame(7).rgb).mean() < 5
    assert list(open_drive(video, DriveOptions(fov=90, rate=5)))[-1].stamp == 1.4


def test_footage_is_never_given_metres_on_a_guess(video, street_folder, tmp_path):
    for path in (video, street_folder / "images"):
        with pytest.raises(InputError, match="--calibration-file, or --fov"):
            open_drive(path)
    Camera(320, 100, 185, 185, 160, 50).to_yaml(tmp_path / "half.yaml")
    with pytest.raises(InputError, match="calibration is for 320x100"):
        list(open_drive(video, DriveOptions(calibration_file=tmp_path / "half.yaml")))
    (tmp_path / "text.mp4").write_text("no video")
    with pytest.raises(InputError, match="not a readable video"):
        open_drive(tmp_path / "text.mp4", DriveOptions(fov=90))


def test_plain_pictures_with_a_rate(street_folder, street):
    drive = open_drive(street_folder / "images", DriveOptions(calibration_file=street_folder / "camera.yaml", rate=10))
    assert (drive.camera, drive.stamps.tolist()) == (street.camera, pytest.approx(street.stamps))


def test_names_as_people_write_them(street_folder, tmp_path):
    folder = shutil.copytree(street_folder, tmp_path / "drive")
    for name in ("images", "camera.yaml", "times.txt", "poses.txt"):
        (folder / name).rename(folder / name.capitalize())
    assert open_drive(folder).frame(3).pose is not None
    (folder / "Poses.txt").rename(folder / "poses.txt.txt")
    with pytest.raises(InputError, match=r"did you mean to name it poses\.txt"):
        open_drive(folder)
    (folder / "Camera.yaml").write_text((folder / "Camera.yaml").read_text().replace("coefficients", "coeficients"))
    with pytest.raises(InputError, match="unknown key distortion_coeficients"):
        open_drive(folder)


def test_predict_writes_a_video_and_a_bag_and_overwrites_neither(video, tmp_path):
    def predict(out, *more):
        main(["predict", str(video), "--fov", "82", "--horizons", "0.3", "--out", str(tmp_path / out), *map(str, more)])

    predict("out", "--video", tmp_path / "side.mp4", "--bag", tmp_path / "bag")
    assert cv2.VideoCapture(str(tmp_path / "side.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 8
    with AnyReader([tmp_path / "bag"]) as reader:
        last = {link.topic: reader.deserialize(data, link.msgtype) for link, _, data in reader.messages()}
    names = ("depth", "camera_info", "uncertainty", "points", "obstacles", "pose")
    assert last.keys() == {"/tf", "/future_depth/preview", *(f"/future_depth/in_300ms/{name}" for name in names)}
    depth = last["/future_depth/in_300ms/depth"]
    assert (depth.header.frame_id, depth.header.stamp.nanosec) == ("camera_optical_in_300ms", 700_000_000)
    written_m = read_depth(tmp_path / "out/300ms/depth/000007.png")
    assert depth.data.view(np.float32).reshape(written_m.shape) == pytest.approx(written_m, abs=0.003)
    for option, name in (("--video", "side.mp4"), ("--bag", "bag")):
        with pytest.raises(SystemExit, match="exists"):
            predict("again", option, tmp_path / name)
    assert not (tmp_path / "again").exists()
