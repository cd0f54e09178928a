"""Times each interface on small and large inputs. Run it on an idle machine; it takes about ten minutes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fdp_core import Forecaster
from fdp_core.drives.folder import write_folder
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.evaluation.benchmark.rows import step_ms
from fdp_core.evaluation.benchmark.timing import street_frames
from fdp_core.program import program
from fdp_ros.bench import time_node
from fdp_ros.local_dds import keep_dds_local

SIZES = ((640, 480), (3840, 2160))
ONE, EIGHT = (0.3,), (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


def python_and_node() -> None:
    for size in SIZES:
        frames = street_frames(*size, 40, 10)
        for horizons in (ONE, EIGHT):
            median = np.median(step_ms(Forecaster(frames[0].camera, horizons, realtime=True), frames))
            print(f"step     {size}, {len(horizons)} horizons: {median:.1f} ms", flush=True)
    for size in SIZES:  # last, since timing a node changes this process's threads
        cases = [(ONE, "depth", False), (ONE, "depth", True)]
        if size == SIZES[0]:
            cases += [(EIGHT, topic, False) for topic in ("depth", "uncertainty", "points", "obstacles")]
        for horizons, topic, compressed in cases:
            result = time_node(size, 10, 30, horizons=horizons, topics=[topic], compressed=compressed)
            print(
                f"node     {size}, {len(horizons)} horizons, {topic}, {'JPEG' if compressed else 'raw'}: "
                f"{result['median_ms']:.1f} ms, {result['answered']:.0%} answered",
                flush=True,
            )


def long_drive(short: Path, path: Path, count: int) -> Path:
    """A short drive, played again and again as time goes on."""
    poses = np.loadtxt(short / "poses.txt")
    for folder, suffix in (("images", "jpg"), ("depth", "png")):
        (path / folder).mkdir(parents=True)
        for index in range(count):
            (path / folder / f"{index:06d}.{suffix}").symlink_to(short / folder / f"{index % len(poses):06d}.{suffix}")
    (path / "camera.yaml").symlink_to(short / "camera.yaml")
    stamps = np.arange(count) / 10
    np.savetxt(path / "times.txt", stamps)
    np.savetxt(path / "poses.txt", np.column_stack([stamps, poses[np.arange(count) % len(poses), 1:]]))
    return path


def commands(counts: tuple[int, ...]) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_folder(SyntheticDrive(frames=50), short := Path(name) / "short")
        for count in counts:
            drive = long_drive(short, Path(name) / str(count), count)
            runs = [["predict", drive, "--out", drive / "out"]]
            if count <= 1000:
                runs.append(["eval", drive])
            for arguments in runs:
                start = time.perf_counter()
                child = subprocess.Popen([sys.executable, "-m", "fdp_core.cli", *arguments], stdout=subprocess.DEVNULL)
                _, status, usage = os.wait4(child.pid, 0)
                seconds = time.perf_counter() - start
                print(f"{arguments[0]:8} {count} frames: {seconds:.1f} s, {usage.ru_maxrss >> 10} MB, status {status}")


if __name__ == "__main__":
    with program("benchmark"):
        keep_dds_local()
        counts = tuple(map(int, sys.argv[1:])) or (100, 1000, 10_000)
        commands(counts)  # first: a child's peak memory starts at its parent's
        python_and_node()
