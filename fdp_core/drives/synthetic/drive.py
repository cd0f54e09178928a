"""A drive through a synthetic world, with exact depth and poses."""

import numpy as np

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.drives.synthetic.render import render
from fdp_core.drives.synthetic.world import World, street
from fdp_core.geometry.camera import Camera

DEFAULT_CAMERA = Camera(640, 200, 370.0, 370.0, 319.5, 94.5)


class SyntheticDrive(IndexedDrive):
    def __init__(
        self, world: World | None = None, camera: Camera = DEFAULT_CAMERA, frames: int = 120, rate_hz: float = 10.0
    ) -> None:
        self.name = "synthetic"
        self.world = world or street(duration_s=frames / rate_hz)
        self.camera = camera
        self._times_s = np.arange(frames) / rate_hz
        self.stamps = self._times_s
        self._rays = camera.rays()
        self._rendered: tuple[int, tuple[np.ndarray, np.ndarray]] | None = None

    def __len__(self) -> int:
        return len(self._times_s)

    def frame(self, index: int) -> Frame:
        time_s = float(self._times_s[index])
        return Frame(
            index, f"{index:06d}", time_s, self._render(index)[0], self.camera, self.world.world_from_camera(time_s)
        )

    def has_depth(self, index: int) -> bool:
        return True

    def depth(self, index: int) -> np.ndarray:
        return self._render(index)[1]

    def _render(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if self._rendered is None or self._rendered[0] != index:
            canvas = render(self.world, self._rays, float(self._times_s[index]))
            self._rendered = index, (canvas.picture(), canvas.depth_m)
        return self._rendered[1]
