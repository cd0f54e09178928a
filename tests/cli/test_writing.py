"""No command overwrites a file, hides a failed write, or leaves a file that will not open."""

import os
import resource
import signal
from contextlib import contextmanager

import pytest
from rosbags.rosbag2 import Reader, storage_mcap

from fdp_core import InputError
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.files import write_atomically, write_new
from fdp_core.outputs.folder import ForecastFolder
from fdp_core.outputs.video import write_video
from tests.cli.test_commands import fdp


@contextmanager
def files_of_at_most(size):
    """Writes past that size fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_an_output_that_is_taken_is_refused_before_the_work(street_folder, tmp_path):
    (kept := tmp_path / "kept").write_text("a week's work")
    (link := tmp_path / "link").symlink_to("elsewhere")
    scoring = "eval", street_folder, "--model", "absent"  # which would be the next complaint
    for arguments, cause in [
        ((*scoring, "--json", kept), "kept exists"),
        ((*scoring, "--sheet", kept), "kept exists"),
        ((*scoring, "--json", link), "link exists"),
        ((*scoring, "--json", kept / "scores.json"), "kept is not a folder"),
        ((*scoring, "--json", tmp_path / "a", "--sheet", tmp_path / "b/../a"), "--json and --sheet each need"),
        (("bench", "--device", "absent", "--json", kept), "kept exists"),
        (("predict", street_folder, "--model", "absent", "--out", kept / "out"), "kept is not a folder"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            fdp(*arguments)
    with pytest.raises(InputError, match="kept exists"):
        write_new(kept, b"")
    assert kept.read_text() == "a week's work"


def test_a_failed_write_names_its_file_and_keeps_the_old_one(tmp_path):
    (path := tmp_path / "checkpoint").write_text("old")
    with pytest.raises(OSError, match=r"File too large: '.*/checkpoint'"), files_of_at_most(100):
        write_atomically(path, bytes(200))
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"checkpoint": "old"}


@pytest.mark.parametrize(("size", "file"), [(100, "0ms/camera.yaml"), (5_000, "000000.png"), (300_000, "/bag")])
def test_predict_names_the_file_that_did_not_fit(street_folder, tmp_path, size, file):
    bag = ("--bag", tmp_path / "bag") if file == "/bag" else ()
    with pytest.raises(SystemExit, match=f"File too large: '.*{file}'"), files_of_at_most(size):
        fdp("predict", street_folder, "--out", tmp_path / "out", "--horizons", 0, *bag)
    assert bag or not list(tmp_path.rglob("*.png*"))


def test_a_video_that_is_cut_short_is_an_error_and_is_removed(tmp_path):
    drive, forecasts = SyntheticDrive(frames=3), ForecastFolder(tmp_path)
    write_video(drive, forecasts, None, tmp_path / "whole.mp4")
    size = (tmp_path / "whole.mp4").stat().st_size
    for room in (size // 2, size - 200):  # among the pictures, and in the index at the end
        with pytest.raises(InputError, match=r"cannot write the video .*cut\.mp4"), files_of_at_most(room):
            write_video(drive, forecasts, None, tmp_path / "cut.mp4")
        assert not (tmp_path / "cut.mp4").exists()


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_in_the_middle_of_a_record_leaves_whole_frames(street_folder, tmp_path, monkeypatch, number, status):
    if signal.getsignal(number) is signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored")
    write_record = storage_mcap.write_record

    def interrupted(*arguments):
        if (tmp_path / "out/0ms/depth/000002.png").exists():  # again and again, also while the bag is closed
            os.kill(os.getpid(), number)
        write_record(*arguments)

    monkeypatch.setattr(storage_mcap, "write_record", interrupted)
    with pytest.raises(SystemExit) as ended:
        fdp("predict", street_folder, "--out", tmp_path / "out", "--horizons", 0, "--bag", tmp_path / "bag")
    assert ended.value.code == status
    with Reader(tmp_path / "bag") as bag:
        topics = [connection.topic for connection, *_ in bag.messages()]
    assert topics.count("/future_depth/in_0ms/depth") == topics.count("/future_depth/preview") == 3
