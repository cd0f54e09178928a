"""An emergency brake on a drive: `python examples/brake.py [DRIVE]`."""

import sys

from fdp_core import Forecaster
from fdp_core.drives import open_drive

DELAY_S, BRAKING_MPS2, MARGIN_S = 0.2, 8.0, 0.45


def must_brake(contact_s: float, speed_mps: float) -> bool:
    return contact_s < DELAY_S + speed_mps / (2 * BRAKING_MPS2) + MARGIN_S


if __name__ == "__main__":
    drive = open_drive(sys.argv[1] if len(sys.argv) > 1 else "synthetic-crossing")
    forecaster = Forecaster(drive.camera, horizons=[0])
    for frame in drive:
        forecaster.follow(frame.camera, frame.mount)
        forecast = forecaster.step(frame.rgb, frame.stamp, frame.pose, speed=frame.speed)
        if forecast.fault:
            print(f"{frame.stamp:.1f} s: brake, since {forecast.fault}")
            continue
        (clearance,) = forecast.check([forecast.plan])  # or your own: Plan.arc(speed_mps, curvature)
        if must_brake(clearance.contact_s, forecast.scene.ego.speed_mps):
            hit = clearance.object.kind if clearance.object else "obstacle"
            print(f"{frame.stamp:.1f} s: brake, {hit} in {clearance.contact_s:.1f} s")
