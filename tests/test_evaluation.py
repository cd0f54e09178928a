import numpy as np
import pytest

from fdp_core import Camera
from fdp_core.drives.scene import Scene, wall
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.scoring import Scorer, frame_at

CAMERA = Camera(32, 16, 1000, 1000, 15.5, 7.5)  # so long a lens that it sees only the wall


def test_nothing_is_rescaled_and_unknown_costs_one():
    measured = np.full((16, 32), np.nan, np.float32)
    measured[0, :2], measured[15, 31], measured[8, 8] = 20, 40, 90
    truth = Truth(measured, CAMERA)
    assert truth.abs_rel(2 * measured) == 1
    assert truth.abs_rel(np.array([[20, 0], [0, np.nan]])) == pytest.approx(1 / 3)
    assert truth.abs_rel(np.array([[np.inf]])) == pytest.approx((3 + 3 + 1) / 3)
    assert truth.coverage(np.array([[25.0]]), np.array([[6.0]])) == pytest.approx(2 / 3)


def test_the_frame_at_a_horizon_is_the_nearest_within_55_ms():
    stamps = np.array([0, 0.2, 0.4, 0.6, 0.0, 0.2, 0.9])
    assert [frame_at(stamps, 1, horizon) for horizon in (0, 0.1, 0.15, 0.45, 0.7)] == [1, None, 2, 3, None]


def test_scores_by_hand():
    scorer = Scorer(SyntheticDrive(Scene((wall(20),), speed_mps=10), CAMERA, frames=8), [0.2])
    for index in range(5):  # frames 4 and 5 are scored, and 5 is missing
        scorer.add(index, {0: np.array([[20.0 - index]]), 0.2: np.array([[18.0 - index]])})
    (score,) = scorer.scores()
    assert (score.frames, score.skipped) == (2, 6)
    assert (score.abs_rel, score.copy_abs_rel) == pytest.approx((0.5, (2 / 14 + 1) / 2))
