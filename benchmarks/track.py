"""One real person against his true track, `t x y z` in the poses' frame: python benchmarks/track.py DRIVE TRACK."""

import sys

import numpy as np

from fdp_core import Forecaster
from fdp_core.drives import open_drive
from fdp_core.forecaster import forecast_drive
from fdp_core.geometry.poses import invert, transform
from fdp_core.horizons import frame_at

drive, track = open_drive(sys.argv[1]), np.loadtxt(sys.argv[2])
for odometry in (True, False):
    range_errors, misses_m = [], []
    for frame, forecast in forecast_drive(Forecaster(drive.camera, (0,)), drive, odometry):
        row = int(np.abs(track[:, 0] - frame.stamp).argmin())
        places = transform(invert(frame.pose), track[:, 1:])
        (x, _, z), later = places[row], frame_at(track[:, 0], row, 1.0)
        people = [each for each in forecast.objects if each.kind in ("pedestrian", "cyclist")]
        on_bearing = [each for each in people if abs(each.position_m[0] / each.position_m[2] - x / z) < 0.06]
        ours = min(on_bearing, key=lambda each: each.near_m, default=None)
        range_errors.append(abs(ours.near_m / z - 1) if ours else np.inf)
        if later is not None:
            misses_m.append(
                np.linalg.norm((ours.position_m + ours.displacement_m(1) - places[later])[::2]) if ours else np.inf
            )
    print(
        f"odometry {'on' if odometry else 'off'}: tracked in {np.isfinite(range_errors).mean():.0%} of frames, "
        f"median range error {np.median(range_errors):.1%}, median miss after 1 s {np.median(misses_m):.2f} m"
    )
