"""Future depth images: a scene's points, moved, drawn into each future view, and refined."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from fdp_core.forecasting.contact import Bumper, contact_columns
from fdp_core.forecasting.manoeuvres import cover_manoeuvres
from fdp_core.forecasting.neighbours import Neighbour, borrowed_points
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.geometry.camera import Camera
from fdp_core.geometry.drawing import CONTACT_DEPTH_M, draw_points
from fdp_core.geometry.poses import invert
from fdp_core.networks.default.refiner import Drawn, Refine
from fdp_core.networks.protocol import SKY_M
from fdp_core.networks.runtime.graphs import DeviceFunction
from fdp_core.perception.scene import Scene

type Images = dict[float, np.ndarray]  # by horizon

_NO_ROAD = (1e6, 0.0, 0.0)  # a plane too far down to hide anything


class DepthImages(DeviceFunction):
    """Draws scenes of one view. It keeps nothing of them."""

    def __init__(self, view: Camera, device: torch.device, refine: Refine | None, settings: ImageSettings) -> None:
        super().__init__(device)
        self.view, self._half, self._refine, self._settings = view, view.halved(), refine, settings
        self._rays = self._half.rays()
        rays = torch.from_numpy(self._rays).to(device)
        self._right, self._down = (rays[None, None, ..., axis].contiguous() for axis in (0, 1))  # X / Z and Y / Z

    def __call__(
        self, scene: Scene, poses: Mapping[float, np.ndarray], bumper: Bumper, neighbours: Sequence[Neighbour] = ()
    ) -> tuple[Images, Images]:
        """Depth and its 90% interval, (H, W) metres each, for each horizon's present_from_future."""
        halves = {0.0: (scene.surfaces.depth_m, scene.surfaces.interval_90)}
        if ahead := {horizon: pose for horizon, pose in poses.items() if horizon > 0}:
            for (horizon, pose), (half_m, interval_90, seen) in zip(
                ahead.items(), self._draw(scene, ahead, neighbours), strict=True
            ):
                if (hidden := np.isnan(scene.surfaces.depth_m)).any():
                    half_m[(seen == 0) & self._was_hidden(hidden, half_m, pose)] = np.nan
                if (contact_m := contact_columns(scene, horizon, pose, bumper, self._settings)) is not None:
                    np.fmin(half_m, contact_m, out=half_m, where=np.isfinite(contact_m))
                cover_manoeuvres(interval_90, half_m, scene, horizon, pose, self._settings)
                halves[horizon] = half_m, interval_90
        depth, uncertainty, size = {}, {}, (self.view.width, self.view.height)
        for horizon in poses:
            half_m, interval_90 = halves[horizon]
            # Inverse depth is linear across a plane, and at an edge it leans towards the nearer side.
            depth[horizon] = depth_m = 1 / cv2.resize(1 / half_m, size)
            np.copyto(depth_m, np.inf, where=depth_m > scene.surfaces.max_depth_m)
            uncertainty[horizon] = np.fmin(depth_m * cv2.resize(interval_90, size), np.inf)  # NaN becomes +Inf
        return depth, uncertainty

    def _was_hidden(self, hidden: np.ndarray, depth_m: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """Which pixels of a future view show what the present one hides, by their guessed depth or by their place."""
        points = (self._rays * depth_m[..., None]) @ pose[:3, :3].T + pose[:3, 3]
        pixels = points[..., :2] / np.maximum(points[..., 2:], 1e-3) * (self._half.fx, self._half.fy)
        pixels = np.add(pixels, (self._half.cx, self._half.cy)).astype(np.float32)
        return hidden | cv2.remap(hidden.view(np.uint8), pixels, None, cv2.INTER_NEAREST).view(bool)

    def _draw(self, scene: Scene, poses: Mapping[float, np.ndarray], neighbours: Sequence[Neighbour]) -> np.ndarray:
        """(T, 3, h, w): depth, the interval over the depth, and 1 where a point landed or else 0."""
        settings, surfaces, ego = self._settings, scene.surfaces, scene.ego
        path_interval_mps = settings.path_interval_per_m * ego.speed_mps if ego.known else settings.unknown_speed_mps
        moved, moves, motion = [], [], []
        for horizon, pose in poses.items():
            moved.append(surfaces.points + scene.traffic.cautious_displacement_m(horizon))
            moves.append(invert(pose)[:3])
            motion.append([horizon, pose[2, 3], np.arctan2(pose[0, 2], pose[2, 2]), horizon * path_interval_mps])
        plane = _NO_ROAD if scene.road.plane is None else scene.road.plane
        # The road ahead will look as it does now. Moving it would only add the errors of its slope and of the path.
        inputs = moved, (surfaces.depth_m, surfaces.interval_90, ~scene.road.mask), moves, motion, plane
        borrowed = [
            borrowed_points(neighbours, self._half, horizon, invert(poses[horizon])) for horizon in poses if neighbours
        ]
        return self.run(*(np.asarray(part, np.float32) for part in (*inputs, borrowed) if len(part)))[0]

    def on_device(self, *inputs: Tensor) -> list[Tensor]:
        """`moves`, (T, 3, 4), take the `moved` points, (T, 3, h, w), to each future camera."""
        moved, (known_m, present_interval, left_behind), moves, motion, plane, *borrowed = inputs
        # Points that are NaN land nowhere.
        settings, present_m, present_interval = (
            self._settings,
            known_m.nan_to_num(SKY_M),
            present_interval.nan_to_num(1.0),
        )
        seconds, _, _, path_interval_m = motion.T[..., None, None, None]
        points = (moves[..., :3] @ moved.flatten(2)).view_as(moved) + moves[..., 3:, None] * left_behind
        sizes = torch.stack([present_m, present_interval * present_m]).expand(len(points), -1, -1, -1)
        if borrowed:
            points, sizes = torch.cat([points, borrowed[0][:, :3]], 2), torch.cat([sizes, borrowed[0][:, 3:]], 2)
        depth_m, interval, seen = draw_points(points, sizes[:, 0], sizes[:, 1], self._half)
        depth_m = torch.where(depth_m.isinf(), present_m, depth_m)  # with nothing seen at all
        # Nothing that was hidden lies under the road.
        level_m, roll, pitch = plane
        road_m = level_m / (self._down - roll * self._right - pitch).clamp(min=1e-6)
        depth_m = torch.where(seen > 0, depth_m, torch.minimum(depth_m, road_m.clamp(min=CONTACT_DEPTH_M)))
        interval = torch.lerp(present_interval, interval, seen)
        if self._refine is None:
            error = seconds * settings.error_per_s + (1 - seen) * settings.error_if_hidden
        else:
            present, bearing = (
                torch.where(known_m.isnan(), depth_m, present_m).log(),
                self._right.expand_as(seen),
            )
            log_depth, error = self._refine(Drawn(depth_m.log(), present, seen, interval, bearing, motion[:, :3]))
            depth_m = torch.where(self._in_path(depth_m) & (seen > 0), depth_m, log_depth.exp())
        added = (settings.interval_90_per_error * error).square() + (path_interval_m / depth_m).square()
        return [torch.cat([depth_m, (interval.square() + added).sqrt(), seen], 1)]

    def _in_path(self, depth_m: Tensor) -> Tensor:
        settings = self._settings
        beside, above = self._right.abs() / settings.path_half_width_m, -self._down / settings.path_top_m
        return depth_m * torch.maximum(beside, above).clamp(min=1 / settings.path_length_m) < 1
