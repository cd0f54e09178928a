"""A whole training run: its checks, its network, and its stages in turn."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError
from fdp_core.evaluation.protocol import Protocol, paper_protocol
from fdp_core.evaluation.run import evaluate
from fdp_core.evaluation.scoring import has_truth, pool
from fdp_core.files import require_unused
from fdp_core.forecaster import Forecaster
from fdp_core.networks import Network, build_network
from fdp_core.networks.base import channels_last
from fdp_core.networks.clip import ClipNetwork
from fdp_core.networks.default import DefaultNetwork, DefaultSettings
from fdp_core.training.clips import Pairs
from fdp_core.training.filled import FilledDepth
from fdp_core.training.loop import run_stage
from fdp_core.training.meta_stage import DefaultMetaTraining
from fdp_core.training.paper_stages import MetaTraining, Pretraining
from fdp_core.training.parallax_labels import with_parallax_labels
from fdp_core.training.processes import wait_for_all
from fdp_core.training.recipe import DefaultRecipe, PaperRecipe, Recipe
from fdp_core.training.refiner_stage import RefinerTraining
from fdp_core.training.supervised import Supervised
from fdp_core.weights import Model, load_model, save_model

MODEL_FILE = "model.safetensors"
_VALIDATION_CLIPS = 16  # few, since every other process waits meanwhile


@dataclass(frozen=True)
class Trainer:
    """What a run needs beside its recipe. `max_steps` caps each stage, and changes no schedule."""

    drives: list[IndexedDrive]
    validation: list[IndexedDrive] = field(default_factory=list)
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    max_steps: int | None = None
    pretrained: bool = True
    filled: FilledDepth = field(default_factory=FilledDepth)

    def __post_init__(self) -> None:
        require_rectified([drive for drive in self.drives if has_truth(drive)])
        require_apart(self.drives, self.validation)

    def train(self, recipe: Recipe, out: Path, init: Path | None = None) -> Path:
        """Goes on from the checkpoints in `out`, if there are any. Returns the model file."""
        wait_for_all()
        checkpoint = out / "checkpoint.safetensors"
        if not (resuming := any(out.glob("checkpoint*.safetensors"))):
            require_unused(out)
        horizon_s = recipe.network.horizon_s if isinstance(recipe, PaperRecipe) else 0.0
        protocol, clips = self._validation_clips(horizon_s)
        pairs = Pairs(self.drives, recipe, self.filled) if isinstance(recipe, PaperRecipe) else None
        network = self._network(recipe, init, self.pretrained and not resuming and init is None)
        model = Model(network, recipe.adaptation, recipe.licence)
        run: dict[str, object] = {
            "recipe": recipe.model_dump(mode="json", exclude={"checkpoint_every", "validate_every"}),
            "data": describe(self.drives),
            "starting weights": _fingerprint(network) if init else self.pretrained,
        }

        def save(name: str) -> None:
            save_model(model, out / name)

        def validate(adapt: bool) -> dict[str, float]:
            if not clips:
                return {}
            forecaster = Forecaster(clips[0].camera, [horizon_s], model, str(self.device), "on" if adapt else "off")
            (score,) = pool(scores for _, scores in evaluate(forecaster, clips, (horizon_s,), protocol))
            forecaster.close()
            tqdm.write(f"validation: AbsRel {score.means.get('abs_rel', math.nan):.3f} on {score.frames} frames")
            return score.means

        run_one = partial(run_stage, recipe=recipe, run=run, max_steps=self.max_steps)
        if isinstance(recipe, DefaultRecipe):
            assert isinstance(network, DefaultNetwork)
            run_one = partial(run_one, save=partial(save, MODEL_FILE))
            # Later stages are named by where they start: after more of an earlier one, they have to start again.
            done = "0"
            if recipe.steps:
                labelled = recipe.parallax_labels
                drives = with_parallax_labels(self.drives, network, self.device) if labelled else self.drives
                stage = Supervised(network, recipe, drives)
                done = str(run_one(stage, checkpoint=checkpoint, validate=partial(validate, False)))
            if recipe.meta.steps:
                steps = run_one(
                    DefaultMetaTraining(model, recipe, self.drives),
                    checkpoint=out / f"checkpoint-meta-from-{done}.safetensors",
                    validate=partial(validate, True),
                )
                done += f"-{steps}"
            if recipe.refiner.steps:
                run_one(
                    RefinerTraining(network, recipe, self.drives),
                    checkpoint=out / f"checkpoint-refiner-from-{done}.safetensors",
                    validate=dict,
                )
        else:
            assert isinstance(network, ClipNetwork) and pairs is not None
            name = "pretrained.safetensors" if recipe.has_meta_stage else MODEL_FILE
            steps = run_one(
                Pretraining(network, recipe, pairs),
                checkpoint=checkpoint,
                save=partial(save, name),
                validate=partial(validate, False),
            )
            if recipe.has_meta_stage:
                # Named by where it starts: after more pretraining, it has to start again.
                run_one(
                    MetaTraining(network, recipe, pairs),
                    checkpoint=out / f"checkpoint-meta-from-{steps}.safetensors",
                    save=partial(save, MODEL_FILE),
                    validate=partial(validate, True),
                )
        wait_for_all()
        return out / MODEL_FILE

    def _network(self, recipe: Recipe, init: Path | None, pretrained: bool) -> Network:
        torch.manual_seed(recipe.seed)
        settings, start = recipe.network, None if init is None else load_model(init).network
        if isinstance(settings, DefaultSettings):
            assert isinstance(recipe, DefaultRecipe)
            if start is None and (recipe.parallax_labels or not recipe.steps):
                needing = "parallax_labels need" if recipe.parallax_labels else "later stages need"
                raise InputError(f"the recipe's {needing} a trained model to start from: give --init")
            if not recipe.refiner.steps:  # one that this run does not train is handed on as it is
                width = start.settings.refiner_width if isinstance(start, DefaultNetwork) else 0
                settings = settings.model_copy(update={"refiner_width": width})
        network = build_network(settings, pretrained)
        if start is not None:
            fresh = {name: tensor for name, tensor in network.state_dict().items() if name.startswith("refiner.")}
            try:
                network.load_state_dict(fresh | start.state_dict())
            except RuntimeError:
                raise InputError(f"{init} has another architecture, encoder or widths than the recipe") from None
        return channels_last(network, self.device).train()

    def _validation_clips(self, horizon_s: float) -> tuple[Protocol, list[IndexedDrive]]:
        protocol = paper_protocol(horizon_s, "none")
        if self.validation:
            protocol.require_scorable(self.validation, (horizon_s,))
        clips = [clip for drive in self.validation for clip in protocol.clips(drive)]
        clips = [clip for clip in clips if protocol.scored_frames(clip, horizon_s)]
        return protocol, clips[:: -(-len(clips) // _VALIDATION_CLIPS) or 1]


def describe(drives: list[IndexedDrive]) -> list[list[object]]:
    """Enough to notice that a run is resumed on other data."""
    return [[drive.name, len(drive), sum(map(drive.has_depth, range(len(drive))))] for drive in drives]


def require_rectified(drives: list[IndexedDrive]) -> None:
    if distorted := [drive.name for drive in drives if drive.camera.lens is not None]:
        raise InputError(f"{distorted[0]} has distorted images: training needs rectified images and depth")


def require_apart(training: list[IndexedDrive], validation: list[IndexedDrive]) -> None:
    first, second = (
        {(drive.name, len(drive), b"" if drive.stamps is None else drive.stamps.tobytes()) for drive in drives}
        for drives in (training, validation)
    )
    if both := first & second:
        raise InputError(f"{min(both)[0]} is in both the training and the validation data: give --val other drives")


def _fingerprint(network: Network) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
