"""100,000 frames round a synthetic ring road, adapting, with faults mixed in. Memory, time and error must stay flat."""

import math
import os
import sys
import time
from dataclasses import replace

import numpy as np

from fdp_core import Camera, Forecaster, InputError, Plan
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import street
from fdp_core.evaluation.benchmark.memory import resident_mb
from fdp_core.evaluation.metrics import Truth
from fdp_core.program import program

CAMERA = Camera(192, 96, 400, 400, 95.5, 47.5)  # a long lens, which the network sees few pixels of
LAP_FRAMES, SPEED_MPS, BLOCKS = 500, 10.0, 10
FAULTS = ("black", "frozen", "no odometry", "odometry jump", "clock jump", "late", "bad pose")
FAULT_EVERY, FAULT_FRAMES = 250, 15
PLANS = [Plan.arc(SPEED_MPS, curvature) for curvature in np.linspace(-0.05, 0.05, 20)]


def ring_road() -> SyntheticDrive:
    lap_m, world = LAP_FRAMES * SPEED_MPS / 10, street(seed=7, duration_s=100)
    standing = tuple(box for box in world.boxes if not (box.along_mps or box.left_mps) and 0 < box.along_m < lap_m)
    # Mounted lower than any training frame, so that there is something to adapt to.
    ring = replace(world, boxes=standing, speed_mps=SPEED_MPS, curvature=math.tau / lap_m, camera_height_m=1.1)
    return SyntheticDrive(ring, CAMERA, LAP_FRAMES)


def main(count: int) -> None:
    drive = ring_road()
    lap = [(drive.frame(index), Truth(drive.depth(index), CAMERA)) for index in range(LAP_FRAMES)]
    forecaster, offset_s, rows = Forecaster(CAMERA, (0.3,)), 0.0, []
    print("frames  resident MB  median ms  AbsRel at 0.3 s")
    for block in np.array_split(np.arange(count), BLOCKS):
        times_ms, errors = [], []
        for number in block.tolist():
            frame, (episode, phase) = lap[number % LAP_FRAMES][0], divmod(number, FAULT_EVERY)
            fault = FAULTS[episode % len(FAULTS)] if phase < FAULT_FRAMES else ""
            offset_s += (1000 if episode % 2 else -1000) * (fault == "clock jump" and phase == 0)
            rgb = {"black": 0 * frame.rgb, "frozen": lap[0][0].rgb}.get(fault, frame.rgb)
            pose = None if fault == "no odometry" else frame.pose.copy()
            if fault in ("odometry jump", "bad pose"):
                pose[0, 3] += 40 if fault == "odometry jump" else math.nan
            scored = phase > 2 * FAULT_FRAMES and number % 5 == 0
            stamp = offset_s + number / 10 - 0.25 * (fault == "late")
            start = time.perf_counter()
            try:
                forecast = forecaster.step(rgb, stamp, pose, images_for=(0.3,) * scored)
                if scored:
                    forecast.check(PLANS)
            except InputError:
                if fault not in ("late", "bad pose"):
                    raise
                continue
            if scored:
                times_ms.append(1e3 * (time.perf_counter() - start))
                errors.append(lap[(number + 3) % LAP_FRAMES][1].abs_rel(forecast.depth[0.3]))
        rows.append((resident_mb(os.getpid()), np.median(times_ms), np.mean(errors)))
        print(f"{block[-1] + 1:6} {rows[-1][0]:12.0f} {rows[-1][1]:10.1f} {rows[-1][2]:16.3f}", flush=True)
    growth = np.median(rows[-3:], 0) / np.median(rows[:3], 0)
    print(f"End over start: memory {growth[0]:.2f}, time {growth[1]:.2f}, error {growth[2]:.2f}")
    sys.exit(int((growth > (1.05, 1.25, 1.05)).any()))


if __name__ == "__main__":
    with program("soak"):
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
