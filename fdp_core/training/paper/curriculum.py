"""The paper's phases, in their order."""

from fdp_core.drives.base import IndexedDrive
from fdp_core.networks.base import TimmNetwork
from fdp_core.networks.factory import build_network
from fdp_core.networks.protocol import Model
from fdp_core.training.curriculum import MODEL_FILE, Run
from fdp_core.training.paper.clips import Pairs
from fdp_core.training.paper.filled import FilledDepth
from fdp_core.training.paper.phases import MetaTraining, Pretraining
from fdp_core.training.paper.recipe import PaperRecipe


class PaperCurriculum:
    def __init__(self, recipe: PaperRecipe, drives: list[IndexedDrive], filled: FilledDepth) -> None:
        self._recipe, self._pairs = recipe, Pairs(drives, recipe, filled)
        self.horizon_s = recipe.network.horizon_s

    def network(self, start: Model | None, pretrained: bool) -> TimmNetwork:
        return build_network(self._recipe.network, pretrained)

    def train(self, run: Run) -> None:
        recipe, network = self._recipe, run.model.network
        model_file = "pretrained.safetensors" if recipe.has_meta_phase else MODEL_FILE
        done = run.train(Pretraining(network, recipe, self._pairs), "checkpoint", adapting=False, model_file=model_file)
        if recipe.has_meta_phase:
            run.train(MetaTraining(network, recipe, self._pairs), f"checkpoint-meta-from-{done}", adapting=True)
