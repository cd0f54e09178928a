"""Running a recipe's stages one after the other, each in a folder of its own."""

import hashlib
import json
import logging
from dataclasses import replace
from pathlib import Path

from fdp_core.drives import find_drives
from fdp_core.files import require_unused, write_atomically
from fdp_core.training.curriculum import MODEL_FILE
from fdp_core.training.processes import is_first, wait_for_all
from fdp_core.training.recipe import Stage
from fdp_core.training.teaching.labelling import Labelling
from fdp_core.training.trainer import Trainer

_PROGRESS_FILE, _CHECKPOINT = "stages.json", "checkpoint.safetensors"

_log = logging.getLogger(__name__)


def train_stages(trainer: Trainer, stages: list[Stage], out: Path, init: Path | None) -> Path:
    """Stages that are finished are passed over, and the next goes on from its checkpoint. Returns the model file."""
    if not stages[0].name:
        return trainer.train(stages[0].recipe, out, init)
    finished = _open(out, stages[0])
    for number, stage in enumerate(stages, 1):
        # What follows a stage that was cut short starts from other weights than it will in the whole run.
        cut_short = f"-after-{trainer.max_steps}-steps" if trainer.max_steps and number > 1 else ""
        folder, key = out / f"{stage.name}{cut_short}", _key(trainer, stage, init)
        if finished.get(folder.name) != key or not (folder / MODEL_FILE).is_file():
            if is_first():
                _log.info("stage %d of %d: %s", number, len(stages), stage.name)
            _with_labels(trainer, stage, folder, init).train(stage.recipe, folder, init)
            finished[folder.name] = key
            if is_first():
                write_atomically(out / _PROGRESS_FILE, json.dumps(finished, indent=2).encode())
        init = folder / MODEL_FILE
    if is_first():
        write_atomically(out / MODEL_FILE, (folder / MODEL_FILE).read_bytes())
    return out / MODEL_FILE


def _open(out: Path, first: Stage) -> dict[str, str]:
    """The key of each finished stage, by its folder."""
    progress = out / _PROGRESS_FILE
    # A run of the first stage alone has its checkpoint in `out` itself, and is carried on.
    if not (progress.exists() or (out / _CHECKPOINT).exists()):
        require_unused(out)
    wait_for_all()
    if is_first() and not progress.exists():
        if (out / _CHECKPOINT).exists():
            write_atomically(out / first.name / _CHECKPOINT, (out / _CHECKPOINT).read_bytes())
        write_atomically(progress, b"{}")
    wait_for_all()
    return json.loads(progress.read_bytes())


def _key(trainer: Trainer, stage: Stage, init: Path | None) -> str:
    """Changes with anything that would change the stage's result."""
    teach = stage.teach and stage.teach.model_dump()
    given = json.dumps([trainer.describe(stage.recipe), teach, trainer.max_steps, trainer.pretrained]).encode()
    return hashlib.sha256(given + (init.read_bytes() if init and init.is_file() else b"")).hexdigest()


def _with_labels(trainer: Trainer, stage: Stage, folder: Path, init: Path | None) -> Trainer:
    if stage.teach is None:
        return trainer
    settings, labels = stage.teach, folder.with_name(f"{folder.name}-labels")
    if trainer.max_steps:
        settings = settings.model_copy(update={"head_steps": min(settings.head_steps, trainer.max_steps)})
    labelling = Labelling(settings, trainer.drives, labels)
    if not labelling.is_written:
        labelling.write(labelling.teacher(init, trainer.device))
    return replace(trainer, drives=find_drives(labels, "train"))
