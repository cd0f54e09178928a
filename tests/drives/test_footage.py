"""Videos and plain pictures in; a video and a bag out."""

import re
import shutil
import struct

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


def write_video(path, codec, size=(64, 32)):
    """Twenty frames at 10 Hz, each brighter by 10. Returns the file's bytes."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, size)
    for index in range(20):
        writer.write(np.full((*size[::-1], 3), 10 * index, np.uint8))
    writer.release()
    return bytearray(path.read_bytes())


@pytest.mark.parametrize(("turned", "focal_px"), [(False, (32, 64)), (True, (16, 8))])
def test_the_pixel_aspect_is_followed(tmp_path, turned, focal_px):
    content = write_video(path := tmp_path / "wide.mp4", "mp4v")
    matrix = content.index(b"tkhd") + 44
    content[matrix + 36 : matrix + 40] = struct.pack(">I", 128 << 16)  # the width that the track is shown at
    if turned:
        content[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(content)
    camera = open_drive(path, DriveOptions(fov=90)).camera
    assert (camera.fx, camera.fy) == pytest.approx(focal_px)


def test_a_video_below_its_nominal_rate_is_intact(tmp_path, caplog):
    content = write_video(path := tmp_path / "slow.mkv", "mp4v")
    path.write_bytes(content.replace(struct.pack(">I", 100_000_000), struct.pack(">I", 25_000_000)))
    drive = open_drive(path, DriveOptions(fov=90))
    assert len(drive) == 80  # the container's estimate, at 40 Hz
    assert [frame.stamp for frame in drive] == pytest.approx(np.arange(20) / 10)
    assert not caplog.text


def test_a_damaged_video_is_read_around_the_damage(tmp_path, caplog):
    content = write_video(path := tmp_path / "damaged.avi", "MJPG")
    starts = [match.start() for match in re.finditer(b"\xff\xd8", content)]
    content[starts[3] : starts[4] - 10] = bytes(starts[4] - 10 - starts[3])
    path.write_bytes(content[: starts[10] - 8])
    frames = list(open_drive(path, DriveOptions(fov=90)))
    wanted = np.array([0, 1, 2, 4, 5, 6, 7, 8, 9])
    assert [frame.index for frame in frames] == wanted.tolist()
    assert [frame.stamp for frame in frames] == pytest.approx(wanted / 10)
    assert "skipped 1 of 10 frames" in caplog.text
    assert "cut short" in caplog.text


def test_camcorder_files_and_bare_streams(tmp_path):
    write_video(tmp_path / "clip.ts", "mp4v")
    assert len(list(open_drive((tmp_path / "clip.ts").rename(tmp_path / "clip.MTS"), DriveOptions(fov=90)))) == 20
    (stream := tmp_path / "stream.mjpeg").write_bytes(
        cv2.imencode(".jpg", np.zeros((32, 64, 3), np.uint8))[1].tobytes() * 3
    )
    with pytest.raises(InputError, match=r"bare MJPEG stream.*--rate"):
        open_drive(stream, DriveOptions(fov=90))
    assert [frame.stamp for frame in open_drive(stream, DriveOptions(fov=90, rate=10))] == [0, 0.1, 0.2]


def test_a_huge_video_is_refused(tmp_path):
    write_video(tmp_path / "huge.avi", "MJPG", (8200, 16))
    with pytest.raises(InputError, match=r"huge\.avi.*limit of 8192"):
        open_drive(tmp_path / "huge.avi", DriveOptions(fov=90))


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
    names = ("depth", "camera_info", "uncertainty", "points", "obstacles", "pose", "grid", "scan", "objects")
    names = *(f"in_300ms/{name}" for name in names), "preview", "from_above", "markers", "time_to_contact", "free_path"
    assert last.keys() == {"/tf", *(f"/future_depth/{name}" for name in names)}
    assert last["/future_depth/in_300ms/grid"].header.frame_id == "camera_optical_ground"
    depth = last["/future_depth/in_300ms/depth"]
    assert (depth.header.frame_id, depth.header.stamp.nanosec) == ("camera_optical_in_300ms", 700_000_000)
    written_m = read_depth(tmp_path / "out/300ms/depth/000007.png")
    assert depth.data.view(np.float32).reshape(written_m.shape) == pytest.approx(written_m, abs=0.003)
    for option, name in (("--video", "side.mp4"), ("--bag", "bag")):
        with pytest.raises(SystemExit, match="exists"):
            predict("again", option, tmp_path / name)
    assert not (tmp_path / "again").exists()
