"""Scenes from a network that is told the truth, or a chosen lie, so that perception's errors are its own."""

import cv2
import numpy as np
import torch

from fdp_core import Camera, Vehicle
from fdp_core.drives.synthetic.render import ROAD, render
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.forecast import Basis, Forecast
from fdp_core.forecasting.grounding import Grounding
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.geometry.boxes import CYCLIST, PEDESTRIAN, VEHICLE, Boxes
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import PresentDepth
from fdp_core.networks.recognition import Masks, Recognition
from fdp_core.perception.builder import SceneBuilder
from fdp_core.perception.health import Health
from fdp_core.perception.settings import PerceptionSettings

CAMERA = Camera(416, 128, 240, 240, 207.5, 59.5)
KINDS = {"car": VEHICLE, "lorry": VEHICLE, "pedestrian": PEDESTRIAN, "cyclist": CYCLIST}


def recognised(world, shown, things):
    """`shown` is at 1.5 times the camera's size."""
    masks, rows = np.zeros((5, *shown.shape), np.float32), []
    masks[0], masks[4] = shown == ROAD, np.isin(shown, things)
    for index, box in enumerate(world.boxes):
        own = (shown == index) | (shown == index + (box.kind == "car"))
        if box.kind in KINDS and own.sum() > 10:
            left, top, width, height = cv2.boundingRect(own.view(np.uint8))
            rows.append([left, top, left + width, top + height, KINDS[box.kind]])
            masks[2 if KINDS[box.kind] == VEHICLE else 3][own] = 1
    table = np.reshape(rows, (-1, 5))
    boxes = Boxes(table[:, :4] / 1.5, table[:, 4].astype(int), np.full(len(table), 0.8))
    return Recognition(boxes, Masks(*masks[:, 1::3, 1::3]))


def forecasts(world, frames, believed=None, things=(), blind=lambda index: False, later=None, vehicle=None, mount=None):
    """One for each frame at 10 Hz. `believed` takes the true depth and box indices to the network's depth.

    `things` are the indices of boxes that the mask of things shows. `later` is a frame, and the world from then on.
    """
    builder, rays = SceneBuilder(CAMERA, 80.0, PerceptionSettings()), CAMERA.resized(624, 192).rays()
    draw, results = DepthImages(CAMERA, torch.device("cpu"), None, ImageSettings()), []
    grounding = Grounding()
    for index in range(frames):
        world = later[1] if later and index >= later[0] else world
        canvas = render(world, rays, index / 10)
        picture, depth_m, shown = canvas.picture(), canvas.depth_m[1::3, 1::3], canvas.shown
        log_depth = np.log(believed(depth_m, shown[1::3, 1::3]) if believed else depth_m).astype(np.float32)
        recognition = recognised(world, np.full_like(shown, ROAD) if blind(index) else shown, things)
        rgb, grey = (
            cv2.resize(picture, (416, 128), interpolation=cv2.INTER_AREA),
            cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY),
        )
        frame = FrameInput(rgb, CAMERA, index / 10, world.world_from_camera(index / 10), detail=grey)
        scene, _ = builder.step(frame, PresentDepth(log_depth, np.full_like(log_depth, -3), (), recognition), Health())
        basis = Basis(*grounding.step(scene, vehicle or Vehicle(), mount), draw, None)
        results.append(Forecast.of(basis, (0.0, 1.0), (1.0,) * (index == frames - 1)))
    return results
