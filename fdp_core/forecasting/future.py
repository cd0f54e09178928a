"""Future depth images: the present's points, moved and drawn into each future view, and refined."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fdp_core.camera import Camera
from fdp_core.forecasting.present import Surfaces
from fdp_core.forecasting.projection import CONTACT_DEPTH_M, draw_points
from fdp_core.motion import EgoMotion
from fdp_core.networks.refiner import Drawn
from fdp_core.poses import invert

Refine = Callable[[Drawn], tuple[Tensor, Tensor]]

_PATH_HALF_WIDTH_M, _PATH_TOP_M, _PATH_LENGTH_M = 1.2, 1.0, 30.0  # from the future camera
_ERROR_TO_DOUBT = 2.0
_ERROR_PER_S, _ERROR_IF_HIDDEN = 0.1, 0.15  # without a refiner
_DOUBT_PER_M_DRIVEN = 0.05
_UNKNOWN_SPEED_MPS = 15.0


class FutureDrawer:
    def __init__(self, camera: Camera, device: torch.device, refine: Refine | None) -> None:
        """`camera` is the view of the surfaces."""
        self._camera, self._device, self._refine = camera, device, refine
        self._rays = self._tensor(camera.rays().transpose(2, 0, 1)[None, :2])

    def __call__(self, surfaces: Surfaces, ego: EgoMotion, poses: dict[float, np.ndarray]) -> np.ndarray:
        """For each horizon's present_from_future: depth and relative doubt, (T, 2, h, w)."""
        drawn, doubt = self._draw(surfaces, poses)
        seconds = drawn.motion[:, :1, None, None]
        if self._refine is None:
            log_depth, error = drawn.log_depth, seconds * _ERROR_PER_S + (1 - drawn.seen) * _ERROR_IF_HIDDEN
        else:
            log_depth, error = self._refine(drawn)
            # Nothing that was learned may move what was seen in the vehicle's path.
            log_depth = torch.where(self._in_path(drawn), drawn.log_depth, log_depth)
        depth_m = log_depth.exp()
        path_doubt_mps = _DOUBT_PER_M_DRIVEN * ego.speed_mps if ego.known else _UNKNOWN_SPEED_MPS
        doubt = torch.hypot(torch.hypot(doubt, _ERROR_TO_DOUBT * error), seconds * path_doubt_mps / depth_m)
        return torch.cat([depth_m, doubt], 1).cpu().numpy()

    def _draw(self, surfaces: Surfaces, poses: dict[float, np.ndarray]) -> tuple[Drawn, Tensor]:
        # The road ahead will look as it does now. Moving it would only add the errors of its slope and of the path.
        left_behind = np.where(surfaces.road, 0, 1 - surfaces.pace)
        state = self._tensor(
            np.concatenate([surfaces.points, left_behind[None], surfaces.velocity_mps, surfaces.relative_doubt[None]])
        )
        moves, motion = [], []
        for horizon, pose in poses.items():
            future_from_present = invert(pose)[:3]
            moves.append(np.hstack([future_from_present, horizon * future_from_present[:, (0, 2)]]))
            motion.append([horizon, pose[2, 3], np.arctan2(pose[0, 2], pose[2, 2])])
        points = torch.tensordot(self._tensor(np.array(moves)), state[:6], 1)
        depth_m, doubt, seen = draw_points(points, state[2], state[6] * state[2], self._camera)
        if surfaces.road_plane is not None:  # nothing lies under the road
            level, roll, pitch = surfaces.road_plane.tolist()
            road_m = level / (self._rays[:, 1:] - roll * self._rays[:, :1] - pitch).clamp(min=1e-6)
            depth_m = torch.where(seen > 0, depth_m, torch.minimum(depth_m, road_m.clamp(min=CONTACT_DEPTH_M)))
        present, bearing = state[2].log().expand_as(depth_m), self._rays[:, :1].expand_as(depth_m)
        return Drawn(depth_m.log(), present, seen, bearing, self._tensor(np.array(motion))), torch.where(
            seen > 0, doubt, state[6]
        )

    def _in_path(self, drawn: Drawn) -> Tensor:
        depth_m = drawn.log_depth.exp()
        x, y = (self._rays * depth_m).split(1, 1)
        return (x.abs() < _PATH_HALF_WIDTH_M) & (y > -_PATH_TOP_M) & (depth_m < _PATH_LENGTH_M) & (drawn.seen > 0)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(self._device)
