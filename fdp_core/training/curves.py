"""Curves and pictures for TensorBoard."""

from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np

from fdp_core.errors import InputError
from fdp_core.outputs.pictures import colour_depth


class Curves:
    def __init__(self, folder: Path, first_step: int, enabled: bool) -> None:
        # Steps that a killed run logged after its last checkpoint are hidden, since they are taken again.
        self._writer = _summary_writer()(str(folder), purge_step=first_step) if enabled else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def scalars(self, group: str, values: dict[str, float], step: int) -> None:
        if self._writer:
            for name, value in values.items():
                self._writer.add_scalar(f"{group}/{name}", value, step)

    def picture(self, rgb: np.ndarray, truth_m: np.ndarray, depth_m: np.ndarray, step: int) -> None:
        if self._writer:
            panels = [rgb, *(cv2.resize(colour_depth(image), rgb.shape[1::-1]) for image in (truth_m, depth_m))]
            self._writer.add_image("frame, truth, prediction", np.vstack(panels), step, dataformats="HWC")


def _summary_writer() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise InputError("training needs TensorBoard: install fdp with its `train` extra") from None
    return SummaryWriter
