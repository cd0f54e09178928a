"""Closing the loop: the rule of examples/brake.py drives the synthetic vehicle."""

import math
from functools import partial
from typing import NamedTuple

from fdp_core.drives.synthetic.world import Braking
from fdp_core.evaluation.scenarios.catalogue import DURATION_S, Scenario
from fdp_core.evaluation.scenarios.impact import impact_s
from fdp_core.evaluation.scenarios.playing import Play
from fdp_core.evaluation.scenarios.stages import synthetic_stage
from fdp_core.forecaster import Forecaster

DELAY_S, BRAKING_MPS2, MARGIN_S = 0.2, 8.0, 0.45
_LONGEST_S = 2 * DURATION_S  # the slowest approach has closed its gap by then
_HARMLESS_S = DURATION_S + 1  # and a harmless twin has been reached


class Outcome(NamedTuple):
    braked_s: float | None  # when the rule asked for it
    impact_kmh: float  # the vehicle's own speed; 0 if it touched nothing while it moved


def must_brake(contact_s: float, speed_mps: float) -> bool:
    return contact_s < DELAY_S + speed_mps / (2 * BRAKING_MPS2) + MARGIN_S


def drive_with_brakes(
    scenario: Scenario, speed_kmh: float, seed: int, forecaster: Forecaster, odometry: bool
) -> Outcome:
    """The rule holds the brakes until the vehicle stands, so no frame after its decision can change the outcome."""
    play, speed_mps = Play(scenario, synthetic_stage(speed_kmh, seed, scenario.curvature, False), seed), speed_kmh / 3.6
    braking = Braking()
    unbraked_s = impact_s(play.boxes, forecaster.vehicle, partial(braking.travelled_m, speed_mps), (0, _LONGEST_S))
    forecaster.reset()
    for frame in play.driven_on(min(unbraked_s, _HARMLESS_S if scenario.sort == "harmless" else _LONGEST_S)):
        forecaster.follow(frame.camera, frame.mount)
        time_s = frame.stamp or 0.0
        forecast = forecaster.step(frame.rgb, time_s, frame.pose if odometry else None, images_for=())
        if forecast.fault or must_brake(forecast.check([forecast.plan])[0].contact_s, speed_mps):
            braking = Braking(time_s + DELAY_S, BRAKING_MPS2)
            break
    until_s = min(braking.from_s + speed_mps / BRAKING_MPS2, 2 * _LONGEST_S)
    hit_s = impact_s(play.boxes, forecaster.vehicle, partial(braking.travelled_m, speed_mps), (0, until_s))
    left_mps = 0.0 if math.isinf(hit_s) else speed_mps - BRAKING_MPS2 * max(hit_s - braking.from_s, 0)
    return Outcome(None if math.isinf(braking.from_s) else round(braking.from_s - DELAY_S, 2), 3.6 * left_mps)
