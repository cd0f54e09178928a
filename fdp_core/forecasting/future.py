"""Future depth images: the present's points, moved and drawn into each future view, and refined."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fdp_core.camera import Camera
from fdp_core.forecasting.present import Surfaces
from fdp_core.forecasting.projection import CONTACT_DEPTH_M, draw_points
from fdp_core.graphs import DeviceFunction
from fdp_core.motion import EgoMotion
from fdp_core.networks.refiner import Drawn
from fdp_core.poses import invert

Refine = Callable[[Drawn], tuple[Tensor, Tensor]]

_PATH_HALF_WIDTH_M, _PATH_TOP_M, _PATH_LENGTH_M = 1.2, 1.0, 30.0  # from the future camera
_ERROR_TO_DOUBT = 2.0
_ERROR_PER_S, _ERROR_IF_HIDDEN = 0.1, 0.15  # without a refiner
_DOUBT_PER_M_DRIVEN = 0.05
_UNKNOWN_SPEED_MPS = 15.0
_NO_ROAD = (1e6, 0.0, 0.0)


class FutureDrawer(DeviceFunction):
    def __init__(self, camera: Camera, device: torch.device, refine: Refine | None) -> None:
        """`camera` is the view of the surfaces."""
        super().__init__(device)
        self._camera, self._refine = camera, refine
        self._rays = torch.from_numpy(camera.rays().transpose(2, 0, 1)[None, :2].copy()).to(device)

    def __call__(self, surfaces: Surfaces, ego: EgoMotion, poses: dict[float, np.ndarray]) -> np.ndarray:
        """For each horizon's present_from_future: depth and relative doubt, (T, 2, h, w)."""
        # The road ahead will look as it does now. Moving it would only add the errors of its slope and of the path.
        left_behind = (1 - surfaces.pace) * ~surfaces.road
        state = [surfaces.points, left_behind[None], surfaces.velocity_mps, surfaces.relative_doubt[None]]
        path_doubt_mps = _DOUBT_PER_M_DRIVEN * ego.speed_mps if ego.known else _UNKNOWN_SPEED_MPS
        moves, motion = [], []
        for horizon, pose in poses.items():
            future_from_present = invert(pose)[:3]
            moves.append(np.hstack([future_from_present, horizon * future_from_present[:, (0, 2)]]))
            motion.append([horizon, pose[2, 3], np.arctan2(pose[0, 2], pose[2, 2]), horizon * path_doubt_mps])
        plane = _NO_ROAD if surfaces.road_plane is None else surfaces.road_plane
        return self.run(*(np.asarray(part, np.float32) for part in (np.concatenate(state), moves, motion, plane)))[0]

    def on_device(self, *inputs: Tensor) -> list[Tensor]:
        state, moves, motion, plane = inputs
        present_m, present_doubt = state[2], state[6]
        points = torch.tensordot(moves, state[:6], 1)
        depth_m, doubt, seen = draw_points(points, present_m, present_doubt * present_m, self._camera)
        # Nothing that was hidden lies under the road.
        road_m = plane[0] / (self._rays[:, 1:] - plane[1] * self._rays[:, :1] - plane[2]).clamp(min=1e-6)
        depth_m = torch.where(seen > 0, depth_m, torch.minimum(depth_m, road_m.clamp(min=CONTACT_DEPTH_M)))
        doubt = torch.lerp(present_doubt, doubt, seen)
        if self._refine is None:
            error = motion[:, :1, None, None] * _ERROR_PER_S + (1 - seen) * _ERROR_IF_HIDDEN
        else:
            present, bearing = present_m.log().expand_as(seen), self._rays[:, :1].expand_as(seen)
            log_depth, error = self._refine(Drawn(depth_m.log(), present, seen, doubt, bearing, motion[:, :3]))
            # Nothing that was learned may move what was seen in the vehicle's path.
            depth_m = torch.where(self._in_path(depth_m) & (seen > 0), depth_m, log_depth.exp())
        doubt = doubt.square() + (_ERROR_TO_DOUBT * error).square() + (motion[:, 3:, None, None] / depth_m).square()
        return [torch.cat([depth_m, doubt.sqrt()], 1)]

    def _in_path(self, depth_m: Tensor) -> Tensor:
        beside, above = self._rays[:, :1].abs() / _PATH_HALF_WIDTH_M, -self._rays[:, 1:] / _PATH_TOP_M
        return depth_m * torch.maximum(beside, above).clamp(min=1 / _PATH_LENGTH_M) < 1
