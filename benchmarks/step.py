"""Times `Forecaster.step` on a synthetic street, at the camera's own pace. Run it on an idle machine."""

import time

import cv2
import numpy as np

from fdp_core import Camera, Forecaster
from fdp_core.drives.scene import street
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.program import program

SIZES = ((1242, 375), (3840, 2160))
HORIZONS = (0.1, 0.3, 1.0)
FRAMES, WARM_UP, PERIOD_S = 55, 5, 0.1


def time_steps(forecaster: Forecaster, frames: list, odometry: bool) -> np.ndarray:
    times_ms = []
    for rgb, stamp, pose in frames:
        start = time.perf_counter()
        forecaster.step(rgb, stamp, pose if odometry else None)
        times_ms.append(1e3 * (time.perf_counter() - start))
        time.sleep(max(0, PERIOD_S - times_ms[-1] / 1e3))
    return np.array(times_ms[WARM_UP:])


def main() -> None:
    print("image      odometry  adapt  median ms  worst ms")
    for width, height in SIZES:
        camera = Camera(width, height, 0.58 * width, 0.58 * width, width / 2, height / 2)
        drive = SyntheticDrive(street(seed=5), camera.resized(480, 480 * height // width), FRAMES)
        frames = [(cv2.resize(frame.rgb, (width, height)), frame.stamp, frame.pose) for frame in drive]
        for odometry, adapt in ((True, "off"), (True, "on"), (False, "off")):
            forecaster = Forecaster(camera, HORIZONS, adapt=adapt)
            times_ms = time_steps(forecaster, frames, odometry)
            size = f"{width}x{height}"
            print(f"{size:<11}{odometry!s:<10}{adapt:<7}{np.median(times_ms):>9.1f}{times_ms.max():>10.1f}")
    print(f"on {forecaster.device}, in {forecaster.dtype}")


if __name__ == "__main__":
    with program("benchmark"):
        main()
