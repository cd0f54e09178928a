"""Forecasts on disk: DIR/300ms/camera.yaml and DIR/300ms/depth/NAME.png for each horizon."""

from pathlib import Path

import numpy as np

from fdp_core.drives.image_files import read_depth, write_depth
from fdp_core.errors import InputError
from fdp_core.files import replacing
from fdp_core.geometry.camera import Camera
from fdp_core.horizons import horizon_name


class ForecastFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._cameras: dict[float, Camera] = {}

    def write(self, name: str, horizon_s: float, depth_m: np.ndarray, camera: Camera) -> None:
        file = self._file(name, horizon_s)
        if horizon_s not in self._cameras:
            with replacing(file.parent.parent / "camera.yaml") as partial:
                camera.to_yaml(partial)
            self._cameras[horizon_s] = camera
        first = self._cameras[horizon_s]
        if depth_m.shape != (first.height, first.width) or not np.allclose(camera.matrix, first.matrix, atol=0.5):
            raise InputError(f"the camera's view changes at frame {name}, and one camera.yaml cannot describe both")
        with replacing(file) as partial:
            write_depth(partial, depth_m)

    def read(self, name: str, horizon_s: float) -> np.ndarray | None:
        file = self._file(name, horizon_s)
        return read_depth(file) if file.exists() else None

    def _file(self, name: str, horizon_s: float) -> Path:
        return self._path / horizon_name(horizon_s) / "depth" / f"{name}.png"
