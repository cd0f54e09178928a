"""How the user wants a model to adapt, and the tuned numbers of adaptation. Scales and errors are in log depth."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import PositiveFloat, PositiveInt

from fdp_core.errors import InputError
from fdp_core.settings import Settings, Share

AdaptationMode = Literal["on", "scale", "off"]

JITTER_S = 0.02  # of a camera's stamps


@dataclass(frozen=True, kw_only=True)
class AdaptationConfig:
    mode: AdaptationMode = "on"  # `scale` takes no gradients
    realtime: bool = False  # never wait for weights that are overdue
    camera_height_m: float | None = None

    def __post_init__(self) -> None:
        if self.mode not in get_args(AdaptationMode):
            raise InputError(f"adapt must be 'on', 'scale' or 'off', not {self.mode!r}")
        if self.camera_height_m is not None and not 0.05 <= self.camera_height_m <= 10:
            raise InputError(f"the camera's height above the road must be 0.05 to 10 m, not {self.camera_height_m}")


class ScaleSettings(Settings):
    """Which frames are learned from, and the drive's scale and horizon."""

    min_baseline_m: PositiveFloat = 0.27  # reached at 0.7 m/s; shorter, odometry's error is too large a share
    min_corners: PositiveInt = 40  # fewer may all lie on one vehicle
    kept_frames: PositiveInt = 300  # about half a minute, so that one odd street does not decide
    min_frames: PositiveInt = 7  # for quartiles that mean something
    max_log_scale: PositiveFloat = 2.0  # a camera seven times lower or higher than in training
    scale_slack: PositiveFloat = 0.06  # odometry is off by this much
    horizon_slack: PositiveFloat = 0.025  # Y / Z; the suspension pitches by this much
    min_ahead_share: Share = 0.9  # of the travel along the optical axis, for it to show the horizon

    # The scale with no odometry and no camera height.
    car_height_m: PositiveFloat = 1.55
    car_sigma: PositiveFloat = 0.2  # of one vehicle's log height: some are vans
    car_slack: PositiveFloat = 0.1  # fleets differ by this much
    frames_per_car: PositiveInt = 3
    min_cars: PositiveInt = 3
    kept_cars: PositiveInt = 100


class LearningSettings(Settings):
    """The gradient steps on the decoder, and the guard that says whether their result may go live."""

    frames_per_round: PositiveInt = 2  # one to learn from, and one held out
    replayed_frames: PositiveInt = 24  # a few streets, so that the newest does not undo the others
    memory_steps: PositiveInt = 400  # about 100 s; without fading, hours of small steps would drift
    robust_beyond: PositiveFloat = 0.05  # a measurement's usual error; larger ones count linearly
    anchor_weight: PositiveFloat = 0.15  # of the model's own depth, which holds where nothing is measured
    sky_weight: PositiveFloat = 3.0  # of staying beyond range
    anchor_robust_beyond: PositiveFloat = 0.3  # so that the anchor yields where parallax insists
    scale_slack: PositiveFloat = 0.05  # an error this large all over a frame may be odometry's

    guard_memory: Share = 0.7  # for each round: about the last three decide
    must_win_by: Share = 0.3  # a smaller gain is a fit to what is wrong with the odometry
    start_over_at: PositiveFloat = 1.25  # times the error of the model's own weights
