import numpy as np
import pytest

from fdp_core import Camera
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, wall
from fdp_core.evaluation.metrics import Truth
from fdp_core.evaluation.planner import obstacle_scores
from fdp_core.evaluation.protocol import paper_protocol
from fdp_core.evaluation.scoring import Score, Scorer, pool
from fdp_core.horizons import frame_at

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
    scorer = Scorer(SyntheticDrive(World((wall(20),), speed_mps=10), CAMERA, frames=8), [0.2])
    for index in range(5):  # frames 4 and 5 are scored, and 5 is missing
        scorer.add(index, {0: np.array([[20.0 - index]]), 0.2: np.array([[18.0 - index]])})
    (score,) = scorer.scores()
    assert (score.frames, score.skipped) == (2, 6)
    assert (score.means["abs_rel"], score.means["copy_abs_rel"]) == pytest.approx((0.5, (2 / 14 + 1) / 2))


def test_the_seven_metrics_by_hand():
    measured, forecast = np.full((2, 16, 32), np.nan, np.float32)
    measured[0, :4], forecast[0, :4] = 10, (10, 13, 6, 20)
    logs = np.log([1, 1.3, 0.6, 2])
    expected = [1.7 / 4, 12.5 / 4, np.sqrt(125 / 4), np.sqrt((logs**2).mean()), 1 / 4, 2 / 4, 3 / 4]
    assert list(Truth(measured, CAMERA).errors(forecast).values()) == pytest.approx(expected)


def test_the_garg_crop_of_kitti():
    rows, columns = np.indices((375, 1242))
    truth = Truth(np.ones((375, 1242)), Camera(1242, 375, 721, 721, 609, 172), "garg")
    kept = [(truth.sample(each).min(), truth.sample(each).max()) for each in (rows, columns)]
    assert kept == [(153, 370), (44, 1196)]


def test_pooling_weighs_by_frames():
    parts = [[Score(0.1, 1, 4, {"abs_rel": 0.4})], [Score(0.1, 3, 4, {"abs_rel": 0.2})], [Score(0.1, 0, 2, {})]]
    assert pool(parts) == [Score(0.1, 4, 10, {"abs_rel": 0.25})]


def test_the_papers_protocol_scores_what_follows_the_frames_adapted_on():
    drive = SyntheticDrive(World(), CAMERA, frames=34)
    for horizon_s, first, ahead in ((0.1, 4, 1), (0.3, 10, 3)):
        protocol = paper_protocol(horizon_s)
        whole, short = protocol.clips(drive)
        assert (len(whole), len(short), short.frame(0).name) == (20, 14, "000020")
        assert protocol.scored_frames(whole, horizon_s) == {index: index + ahead for index in range(first, 20 - ahead)}


def wall_points(distance_m, left_m=-2.0, right_m=2.0):
    x, y = np.meshgrid(np.arange(left_m, right_m, 0.05) + 0.02, np.arange(0, 1.1, 0.1))
    return np.stack([x.ravel(), y.ravel(), np.full(x.size, distance_m)], 1)


@pytest.mark.parametrize(
    ("cloud", "recall", "false_lane", "phantom"),
    [
        (wall_points(10.2), 1, 0, 0),
        (wall_points(10.2, -2, -0.9), 0.5, 0, 0),
        (wall_points(15), 0, 1, 1),
        (np.vstack([wall_points(10.2), wall_points(7.5, -0.3, 0.3)]), 1, 1, 4 / 24),  # the true wall has 20 cells
        (np.vstack([wall_points(10.2), wall_points(7.5, 2, 3)]), 1, 0, 5 / 25),
        (np.zeros((0, 3)), 0, 0, None),
    ],
)
def test_what_a_planner_feels_by_hand(cloud, recall, false_lane, phantom):
    x, z = np.meshgrid(np.arange(-4, 4, 0.1), np.arange(5, 10, 0.1))
    measured = np.vstack([np.stack([x.ravel(), np.full(x.size, 1.6), z.ravel()], 1), wall_points(10.2)])
    scores = obstacle_scores(measured, cloud, Camera(416, 128, 240, 240, 207.5, 59.5))
    assert scores.pop("phantom", None) == pytest.approx(phantom)
    assert scores == {"recall": recall, "found": recall, "false_lane": false_lane}
