"""Times the solver behind `fdp prepare` against SciPy's direct solve of the same system: fill.py [DRIVE]"""

import sys
import time

import cv2
import numpy as np
from scipy.sparse.linalg import spsolve
from threadpoolctl import threadpool_limits

from fdp_core import Camera
from fdp_core.drives import open_drive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.program import program
from fdp_core.training.paper.levin import levin_system, solve


def timed(function, *arguments):
    times_s = []
    for _ in range(3):
        start = time.perf_counter()
        result = function(*arguments)
        times_s.append(time.perf_counter() - start)
    return result, min(times_s)


def main() -> None:
    drive = open_drive(sys.argv[1]) if sys.argv[1:] else SyntheticDrive(camera=Camera(1242, 375, 721, 721, 609, 172))
    index = next(filter(drive.has_depth, range(len(drive))))
    depth_m = np.minimum(drive.depth(index), 80)
    if not np.isnan(depth_m).any():  # thinned to a lidar's share
        depth_m[np.random.default_rng(0).random(depth_m.shape) > 0.06] = depth_m[: len(depth_m) // 3] = np.nan
    system, build_s = timed(levin_system, cv2.cvtColor(drive.frame(index).rgb, cv2.COLOR_RGB2GRAY), depth_m)
    ours, ours_s = timed(solve, *system, depth_m.shape)
    direct, direct_s = timed(spsolve, system[0].tocsc(), system[1])
    print(f"{drive.name}, {depth_m.shape[1]}x{depth_m.shape[0]}, one core; building the system takes {build_s:.2f} s")
    print(f"ours {ours_s:.2f} s, spsolve {direct_s:.2f} s: {direct_s / ours_s:.1f}x")
    print(f"largest difference {1e3 * np.abs(ours - direct).max():.2f} mm")


if __name__ == "__main__":
    with program("benchmark"), threadpool_limits(1):
        main()
