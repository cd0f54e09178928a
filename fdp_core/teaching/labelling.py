"""Writing the frames of drives, with a teacher's depth wherever none was measured, as drive folders to train on."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy.ndimage import distance_transform_edt
from tqdm import tqdm

from fdp_core.depth_files import write_depth
from fdp_core.devices import fastest_dtype
from fdp_core.drives.base import Frame, IndexedDrive
from fdp_core.drives.folder import write_frames
from fdp_core.evaluation.metrics import Truth
from fdp_core.files import require_unused, write_atomically
from fdp_core.networks.default import DefaultNetwork
from fdp_core.networks.hub import MetricDepthModel, is_backbone
from fdp_core.teaching.head import FittedTeacher
from fdp_core.teaching.tokens import FrozenBackbone
from fdp_core.training.parallax_labels import with_parallax_labels
from fdp_core.training.run import describe, require_rectified

Teacher = Callable[[Frame], np.ndarray]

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

    def __init__(self, name: str, drives: list[IndexedDrive], out: Path, every: int, head_steps: int) -> None:
        require_rectified(drives)
        self._name, self._drives, self._out, self._every, self._head_steps = name, drives, out, every, head_steps
        self._backbone = is_backbone(name)
        self._work = out / ".work"
        notice = out / "README.txt"
        text = (
            f"Model-labelled: wherever nothing was measured, the depth here is the guess of {name}.\n"
            "Train on it, and never score against it.\n"
            f"Every {every}, {head_steps} head steps, from {describe(drives)}\n"
        )
        if not (notice.is_file() and notice.read_bytes() == text.encode()):
            require_unused(out)
            write_atomically(notice, text.encode())

    def teacher(self, guesser: DefaultNetwork, device: torch.device) -> Teacher:
        """`guesser` gives parallax its first guess, where a head has to be fitted."""
        if not self._backbone:
            metric = MetricDepthModel(self._name)
            metric.model.to(device, fastest_dtype(device))
            return lambda frame: metric.depth_m(frame.rgb).cpu().numpy()
        teacher = FittedTeacher(FrozenBackbone(self._name, device, self._work / "tokens"), device)
        head_file = self._work / "head.safetensors"
        if head_file.exists():
            teacher.head.load_state_dict(safetensors.torch.load_file(head_file))
        else:
            drives = with_parallax_labels(self._drives, guesser, device, self._every)
            teacher.fit([(drive, index) for drive in drives for index in self._chosen(drive)], self._head_steps)
            weights = {name: tensor.cpu().contiguous() for name, tensor in teacher.head.state_dict().items()}
            write_atomically(head_file, safetensors.torch.save(weights))
        return teacher.depth_m

    def abs_rel(self, teacher: Teacher, drive: IndexedDrive) -> float:
        """The teacher's error on a drive with depth maps."""
        indices = [index for index in self._chosen(drive) if drive.has_depth(index)]
        errors = [Truth(drive.depth(index), drive.camera).abs_rel(teacher(drive.frame(index))) for index in indices]
        return float(np.mean(errors)) if errors else np.nan

    def write(self, teacher: Teacher) -> int:
        """A folder of stills for each drive. Returns the number of frames."""
        for number, drive in enumerate(tqdm(self._drives, "labelling", unit="drive", disable=None)):
            if not (folder := self._out / f"{number:03d}_{drive.name.replace('/', '_')}").exists():
                partial = self._work / "partial" / folder.name
                shutil.rmtree(partial, ignore_errors=True)
                write_frames(self._labelled(drive, teacher, partial / "depth"), partial)
                partial.replace(folder)
        shutil.rmtree(self._work, ignore_errors=True)
        return sum(len(self._chosen(drive)) for drive in self._drives)

    def _labelled(self, drive: IndexedDrive, teacher: Teacher, folder: Path) -> Iterator[Frame]:
        for frame in map(drive.frame, self._chosen(drive)):
            yield replace(frame, stamp=None, pose=None)
            depth_m = teacher(frame)
            if drive.has_depth(frame.index):
                depth_m = merge_labels(drive.depth(frame.index), depth_m)
            write_depth(folder / f"{frame.name}.png", depth_m)

    def _chosen(self, drive: IndexedDrive) -> range:
        return range(0, len(drive), 1 if drive.stamps is None else self._every)
