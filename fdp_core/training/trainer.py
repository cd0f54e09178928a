"""Training one stage of a recipe: its checks, its network, and its phases."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch

from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.streets import StreetFolder
from fdp_core.errors import InputError
from fdp_core.files import require_unused
from fdp_core.networks.base import TimmNetwork, channels_last
from fdp_core.networks.model_files import load_own_model
from fdp_core.networks.protocol import Model
from fdp_core.networks.runtime.devices import without_tf32
from fdp_core.training.curriculum import MODEL_FILE, Curriculum, Run, Validate
from fdp_core.training.data import describe, require_rectified
from fdp_core.training.default.curriculum import DefaultCurriculum
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.loop import Loop
from fdp_core.training.paper.curriculum import PaperCurriculum
from fdp_core.training.paper.filled import FilledDepth
from fdp_core.training.processes import is_first, wait_for_all
from fdp_core.training.recipe import Recipe

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """What a run needs beside its recipe."""

    drives: list[IndexedDrive] = field(kw_only=False)
    streets: list[StreetFolder] = field(default_factory=list)  # for the heads
    validator: Callable[[float], Validate] | None = None  # for a horizon in seconds
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    max_steps: int | None = None  # caps each phase, and changes no schedule
    pretrained: bool = True
    filled: FilledDepth = field(default_factory=FilledDepth)

    def __post_init__(self) -> None:
        require_rectified([drive for drive in self.drives if drive.has_any_depth()])

    def train(self, recipe: Recipe, out: Path, init: Path | None = None) -> Path:
        """Goes on from the checkpoints in `out`, if there are any. Returns the model file."""
        wait_for_all()
        if not (resuming := any(out.glob("checkpoint*.safetensors"))):
            require_unused(out)
        curriculum = self._curriculum(recipe)
        validate = self.validator(curriculum.horizon_s) if self.validator else lambda *_: {}
        start = None if init is None else load_own_model(init)
        mismatch = f"{init} has another architecture, encoder or widths than the recipe"
        if start is not None and start.network.settings.architecture != recipe.network.architecture:
            raise InputError(mismatch)
        torch.manual_seed(recipe.seed)
        network = curriculum.network(start, self.pretrained and not resuming and start is None)
        if start is not None:
            added = "refiner.", "heads."
            fresh = {name: tensor for name, tensor in network.state_dict().items() if name.startswith(added)}
            try:
                network.load_state_dict(fresh | start.network.state_dict())
            except RuntimeError:
                raise InputError(mismatch) from None
        channels_last(network, self.device).train()
        loop = Loop(
            run=self.describe(recipe) | {"starting weights": _fingerprint(network) if init else self.pretrained},
            checkpoint_every=recipe.checkpoint_every,
            validate_every=recipe.validate_every,
            max_steps=self.max_steps,
        )
        licence = inherited_licence(start.licence if start else "", recipe.licence)
        if recipe.licence not in ("", licence) and is_first():
            _log.warning("the model's licence is %s, not %s, since it starts from %s", licence, recipe.licence, init)
        with without_tf32(self.device):
            curriculum.train(Run(Model(network, recipe.adaptation, licence), out, loop, validate))
        wait_for_all()
        return out / MODEL_FILE

    def describe(self, recipe: Recipe) -> dict[str, object]:
        """Enough to notice that a run is resumed with another recipe, or on other data."""
        values = recipe.model_dump(mode="json", exclude={"checkpoint_every", "validate_every"})
        streets = self.streets if isinstance(recipe, DefaultRecipe) and recipe.road_users.steps else []
        return {"recipe": values, "data": describe(self.drives) + [[each.name, len(each)] for each in streets]}

    def _curriculum(self, recipe: Recipe) -> Curriculum:
        if isinstance(recipe, DefaultRecipe):
            return DefaultCurriculum(recipe, self.drives, self.streets)
        return PaperCurriculum(recipe, self.drives, self.filled)


def inherited_licence(start: str, recipe: str) -> str:
    """A model keeps the licence of the weights that it starts from. The recipe's, which is the data's, can only add."""
    if not start:
        return recipe
    share_alike = "-SA-" in start.upper()  # which allows no further terms
    return start if share_alike or recipe in ("", start, *start.split(" AND ")) else f"{start} AND {recipe}"


def _fingerprint(network: TimmNetwork) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
