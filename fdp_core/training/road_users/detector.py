"""A detector of the COCO classes, as the teacher of where the road users are."""

import math

import cv2
import numpy as np
import torch

from fdp_core.geometry.boxes import CYCLIST, PEDESTRIAN, VEHICLE, Boxes, areas, shared_areas
from fdp_core.networks.hub import HubModel
from fdp_core.training.loop import mixed_precision

_PIXELS = 300_000  # that a picture is enlarged to: the detector misses small people
_MIN_SCORE = 0.4
_BIKE = -1
_KINDS = {"person": PEDESTRIAN, "bicycle": _BIKE, "motorcycle": _BIKE} | dict.fromkeys(
    ("car", "truck", "bus", "train"), VEHICLE
)


class Detector(HubModel):
    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__("AutoModelForObjectDetection", name)
        self.model.to(device, memory_format=torch.channels_last)

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray, top: int = 0, bottom: int | None = None) -> Boxes:
        """Looks between those rows."""
        zoom, rgb = math.sqrt(_PIXELS / (rgb.shape[0] * rgb.shape[1])), rgb[top:bottom]
        enlarged = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        with mixed_precision(self.model.device):
            output = self.model(self.pixels(enlarged, do_resize=False).contiguous(memory_format=torch.channels_last))
        output.logits, output.pred_boxes = output.logits.float(), output.pred_boxes.float()
        (found,) = self.processor.post_process_object_detection(output, _MIN_SCORE, [rgb.shape[:2]])
        names = [self.model.config.id2label[label] for label in found["labels"].tolist()]
        kinds = np.array([_KINDS.get(name, 0) for name in names], int)
        boxes = Boxes(np.add(found["boxes"].cpu().numpy(), (0, top, 0, top)), kinds, found["scores"].cpu().numpy())
        return with_riders(boxes.where(np.isin(names, list(_KINDS)))).distinct(0.7)


def with_riders(boxes: Boxes) -> Boxes:
    """A person on a bike becomes one cyclist, and a bike by itself is dropped."""
    bikes, (edges, kinds, scores) = boxes.edges[boxes.kinds == _BIKE], boxes.where(boxes.kinds != _BIKE)
    for person in np.flatnonzero(kinds == PEDESTRIAN) if len(bikes) else ():
        left, top, right, bottom = edges[person]
        legs = np.array([[left, (top + bottom) / 2, right, bottom]])
        shares = shared_areas(legs, bikes)[0] / np.minimum(areas(legs), areas(bikes))
        bike = bikes[shares.argmax()]
        if shares.max() > 0.5 and bike[0] < (left + right) / 2 < bike[2] and bike[3] > bottom - 0.05 * (bottom - top):
            edges[person], kinds[person] = (min(left, bike[0]), top, max(right, bike[2]), max(bottom, bike[3])), CYCLIST
    return Boxes(edges, kinds, scores)
