"""What a network recognises in a frame, beside its depth."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from fdp_core.geometry.boxes import CYCLIST, PEDESTRIAN, VEHICLE, Boxes, overlaps

CELL_PX = 4
_MIN_SCORE = 0.12  # enough to keep following a road user, though not to find one
_MAX_BOXES = 60  # more than a crowded crossing shows within range
_SAME_OVERLAP = 0.55
_PART_INSIDE = 0.75  # of a box, inside a larger one: a wheel or a leg
_WHOLE_SCORE = 0.7  # of the part's


class Masks(NamedTuple):
    """(H / 2, W / 2) probabilities."""

    road: np.ndarray
    own_vehicle: np.ndarray
    vehicle: np.ndarray
    person: np.ndarray  # with the bicycle, for a cyclist
    thing: np.ndarray  # anything else that stands on the road, or hangs over it


class Recognition(NamedTuple):
    boxes: Boxes  # in pixels of the network's input
    masks: Masks

    @classmethod
    def unpacked(cls, images: np.ndarray) -> Self:
        """From `HeadOutputs.packed`."""
        masks, (_, height, width) = Masks(*images[:-3]), images.shape
        cells = images[-3:].reshape(3, height // 2, 2, width // 2, 2).transpose(0, 2, 4, 1, 3)
        scores, reach = cells.reshape(12, height // 2, width // 2)[:4], cells[1:].reshape(2, 4, height // 2, -1)
        vehicles, people = (_boxes(scores[group], reach[group], scores[2] * group) for group in (0, 1))
        people = people._replace(kinds=np.where(people.kinds, CYCLIST, PEDESTRIAN))
        return cls(vehicles._replace(kinds=np.full_like(vehicles.kinds, VEHICLE)).joined(people), masks)


def _boxes(centres: np.ndarray, reach: np.ndarray, riding: np.ndarray) -> Boxes:
    """A box for each peak, with a kind of 1 where it rides. The cells around it vote, which steadies its edges."""
    rows, columns = np.nonzero(centres > _MIN_SCORE / 2)
    middles = CELL_PX * (np.column_stack([columns, rows, columns, rows]) + 0.5)
    edges, scores = middles + reach[:, rows, columns].T * (-1, -1, 1, 1), centres[rows, columns].astype(float)
    peaks = np.flatnonzero((scores >= cv2.dilate(centres, None)[rows, columns]) & (scores > _MIN_SCORE))
    peaks = peaks[(edges[peaks, 2:] - edges[peaks, :2]).min(1) > 1]
    peaks = peaks[np.argsort(-scores[peaks])[:_MAX_BOXES]]
    votes = (overlaps(edges[peaks], edges) > _SAME_OVERLAP) * scores**2
    votes /= votes.sum(1, keepdims=True)
    boxes = Boxes(votes @ edges, (votes @ riding[rows, columns] > 0.5).astype(int), scores[peaks])
    return boxes.distinct(_SAME_OVERLAP).without_parts(_PART_INSIDE, _WHOLE_SCORE)
