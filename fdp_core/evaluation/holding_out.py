"""Keeping part of a recording back, to judge a fine-tuned model by."""

import numpy as np

from fdp_core.drives.base import Excerpt, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.evaluation.scoring import Score

HORIZONS = (0.0, 1.0)
_MIN_S, _STRETCH_S, _GAP_S = 8.0, 10.0, 1.0
_MIN_GAIN, _MAX_RECALL_LOSS, _MIN_FRAMES = 0.01, 0.02, 5


def split(drive: IndexedDrive) -> tuple[list[IndexedDrive], list[IndexedDrive]]:
    """Stretches to learn from, and every fourth one to judge by. A second between them belongs to neither."""
    if drive.stamps is None or (np.diff(drive.stamps) <= 0).any():
        raise InputError(f"{drive.name} needs a time for each frame, and they must rise")
    elapsed_s = drive.stamps - drive.stamps[0]
    if elapsed_s[-1] < _MIN_S:
        raise InputError(f"{drive.name} lasts {elapsed_s[-1]:.1f} s: {_MIN_S:g} s are needed, to hold a part of it out")
    stretch_s = min(_STRETCH_S, (elapsed_s[-1] + 1e-3) / 4)
    cycle, within_s = np.divmod(elapsed_s, 4 * stretch_s)
    learned = (within_s < 3 * stretch_s - _GAP_S) & ((within_s > _GAP_S) | (cycle == 0))

    def stretches(chosen: np.ndarray) -> list[IndexedDrive]:
        runs = np.split(indices := np.flatnonzero(chosen), np.flatnonzero(np.diff(indices) > 1) + 1)
        return [Excerpt(drive, int(run[0]), len(run)) for run in runs if len(run) > 1]

    return stretches(learned), stretches(within_s >= 3 * stretch_s)


def objection(before: list[Score], after: list[Score]) -> str:
    """Why the new model is not clearly better, or nothing."""
    pairs = [(old.means, new.means) for old, new in zip(before, after, strict=True) if old.frames >= _MIN_FRAMES]
    if not pairs:
        return f"fewer than {_MIN_FRAMES} frames could be scored"
    old_errors, new_errors = np.array([(old["abs_rel"], new["abs_rel"]) for old, new in pairs]).T
    if not (
        new_errors.sum() < (1 - _MIN_GAIN) * old_errors.sum() and (new_errors < (1 + _MIN_GAIN) * old_errors).all()
    ):
        return "its error is not clearly lower"
    # Parallax hides a worse network wherever it works, and that is just where held-out parallax can look.
    if any(new.get("network_abs_rel", 0) > old.get("network_abs_rel", 0) for old, new in pairs):
        return "its network alone is worse"
    if any(new.get("recall", 0) < old.get("recall", 0) - _MAX_RECALL_LOSS for old, new in pairs):
        return "it finds fewer obstacles"
    return ""
