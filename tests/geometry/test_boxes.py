import numpy as np
import pytest

from fdp_core.geometry.boxes import Boxes, overlaps


def test_overlaps_by_hand():
    edges = np.array([[0.0, 0, 4, 2], [2, 0, 6, 2], [9, 9, 10, 10]])
    assert overlaps(edges[:1], edges)[0] == pytest.approx([1, 1 / 3, 0])


@pytest.mark.parametrize("seed", range(5))
def test_distinct_boxes_do_not_overlap_and_keep_the_best(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 20, (40, 2))
    boxes = Boxes(np.hstack([corners, corners + rng.uniform(5, 15, (40, 2))]), np.zeros(40, int), rng.random(40))
    kept = boxes.distinct(0.5)
    assert np.triu(overlaps(kept.edges, kept.edges), 1).max() <= 0.5
    assert kept.scores[0] == boxes.scores.max()


def test_a_part_goes_unless_it_is_much_clearer_than_the_whole():
    edges = np.array([[0.0, 0, 40, 30], [5, 20, 15, 30], [20, 5, 30, 15], [35, 0, 50, 10]])
    boxes = Boxes(edges, np.zeros(4, int), np.array([0.4, 0.5, 0.9, 0.2]))
    assert boxes.without_parts(0.75, 0.7).scores.tolist() == [0.4, 0.9, 0.2]
