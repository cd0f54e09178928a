"""Writing the frames of drives, with a teacher's depth wherever none was measured, as drive folders to train on."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt
from tqdm import tqdm

from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.drives.folder import write_frames
from fdp_core.drives.image_files import write_depth
from fdp_core.errors import InputError
from fdp_core.files import require_unused, write_atomically
from fdp_core.networks.hub import MetricDepthModel, is_backbone
from fdp_core.networks.model_files import DEFAULT_MODEL, load_own_model
from fdp_core.networks.runtime.devices import fastest_dtype
from fdp_core.training.data import describe, require_rectified
from fdp_core.training.default.parallax_labels import with_parallax_labels
from fdp_core.training.loop import Loop
from fdp_core.training.processes import is_first, own_share, wait_for_all
from fdp_core.training.settings import TeacherSettings
from fdp_core.training.teaching.head import HeadFitting
from fdp_core.training.teaching.tokens import FrozenBackbone

type Teacher = Callable[[Frame], np.ndarray]

_CHECKPOINT_EVERY = 200
_MEASUREMENT_REACH = 0.004  # of the image's diagonal: about the gap between a lidar's beams


def merge_labels(measured_m: np.ndarray, taught_m: np.ndarray) -> np.ndarray:
    """A measurement also corrects the teacher around it, or the teacher's soft edges would outvote its sharp ones."""
    if (missing := np.isnan(measured_m)).all():
        return taught_m
    distance, nearest = distance_transform_edt(missing, return_indices=True)
    with np.errstate(invalid="ignore"):
        slope = taught_m / taught_m[tuple(nearest)]
    corrected_m = measured_m[tuple(nearest)] * np.nan_to_num(slope, nan=1).clip(0.93, 1.07)
    return np.where(distance <= _MEASUREMENT_REACH * np.hypot(*missing.shape), corrected_m, taught_m)


class Labelling:
    """One run into `out`. Its work in progress is kept there, so that the same run goes on after a kill."""

    def __init__(self, settings: TeacherSettings, drives: list[IndexedDrive], out: Path) -> None:
        require_rectified(drives)
        self._settings, self._work = settings, out / ".work"
        self._folders = {
            out / f"{number:03d}_{drive.name.replace('/', '_')}": drive for number, drive in enumerate(drives)
        }
        self._backbone = is_backbone(settings.teacher)
        notice = out / "README.txt"
        text = (
            f"Model-labelled: wherever nothing was measured, the depth here is the guess of {settings.teacher}.\n"
            "Train on it, and never score against it.\n"
            f"Every {settings.every}, {settings.head_steps} head steps, from {describe(drives)}\n"
        )
        if not (resuming := notice.is_file() and notice.read_bytes() == text.encode()):
            require_unused(out)
        self.is_written = all(folder.exists() for folder in self._folders)
        wait_for_all()
        if is_first() and not resuming:
            write_atomically(notice, text.encode())

    def teacher(self, guesser: Path | None, device: torch.device) -> Teacher:
        """Where a head has to be fitted, the model `guesser`, or the shipped one, gives parallax its first guess."""
        settings = self._settings
        if not self._backbone:
            metric = MetricDepthModel(settings.teacher)
            metric.model.to(device, fastest_dtype(device))
            return lambda frame: metric.depth_m(frame.rgb).cpu().numpy()
        network = load_own_model(guesser or DEFAULT_MODEL).network
        if network.settings.kind != "present":
            raise InputError(f"{guesser} does not have the default architecture")
        drives = with_parallax_labels(list(self._folders.values()), network, device, settings.every)
        frames = [(drive, index) for drive in drives for index in self.chosen(drive)]
        backbone = FrozenBackbone(settings.teacher, device, self._work / "tokens")
        fitting = HeadFitting(backbone, frames, settings.head_steps, device)
        Loop(run={}, checkpoint_every=_CHECKPOINT_EVERY, curves=False).train(
            fitting, self._work / "checkpoint.safetensors"
        )
        return fitting.depth_m

    def write(self, teacher: Teacher) -> int:
        """A folder of stills for each drive. Returns the number of frames."""
        for folder, drive in tqdm(own_share(list(self._folders.items())), "labelling", unit="drive", disable=None):
            if not folder.exists():
                partial = self._work / "partial" / folder.name
                shutil.rmtree(partial, ignore_errors=True)
                write_frames(self._labelled(drive, teacher, partial / "depth"), partial)
                partial.replace(folder)
        wait_for_all()
        shutil.rmtree(self._work, ignore_errors=True)
        return sum(len(self.chosen(drive)) for drive in self._folders.values())

    def _labelled(self, drive: IndexedDrive, teacher: Teacher, folder: Path) -> Iterator[Frame]:
        for frame in map(drive.frame, self.chosen(drive)):
            yield replace(frame, stamp=None, pose=None)
            depth_m = teacher(frame)
            if drive.has_depth(frame.index):
                depth_m = merge_labels(drive.depth(frame.index), depth_m)
            write_depth(folder / f"{frame.name}.png", depth_m)

    def chosen(self, drive: IndexedDrive) -> range:
        return range(0, len(drive), 1 if drive.stamps is None else self._settings.every)
