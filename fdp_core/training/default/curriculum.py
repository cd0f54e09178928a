"""The default network's phases, in their order."""

from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.protocol import Model
from fdp_core.training.curriculum import Run
from fdp_core.training.default.meta import DefaultMetaTraining
from fdp_core.training.default.parallax_labels import with_parallax_labels
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.default.refiner import RefinerTraining
from fdp_core.training.default.supervised import Supervised


class DefaultCurriculum:
    horizon_s = 0.0

    def __init__(self, recipe: DefaultRecipe, drives: list[IndexedDrive]) -> None:
        self._recipe, self._drives = recipe, drives

    def network(self, start: Model | None, pretrained: bool) -> DefaultNetwork:
        recipe, settings = self._recipe, self._recipe.network
        if start is None and (recipe.parallax_labels or not recipe.steps):
            needing = "parallax_labels need" if recipe.parallax_labels else "later phases need"
            raise InputError(f"the recipe's {needing} a trained model to start from: give --init")
        if not recipe.refiner.steps:  # one that this run does not train is handed on as it is
            width = 0 if start is None else start.network.settings.refiner_width
            settings = settings.model_copy(update={"refiner_width": width})
        return DefaultNetwork(settings, pretrained)

    def train(self, run: Run) -> None:
        recipe, network, done = self._recipe, run.model.network, "0"
        if recipe.steps:
            drives = (
                with_parallax_labels(self._drives, network, network.device) if recipe.parallax_labels else self._drives
            )
            done = str(run.train(Supervised(network, recipe, drives), "checkpoint", adapting=False))
        if recipe.meta.steps:
            meta = DefaultMetaTraining(run.model, recipe, self._drives)
            done += f"-{run.train(meta, f'checkpoint-meta-from-{done}', adapting=True)}"
        if recipe.refiner.steps:
            run.train(RefinerTraining(network, recipe, self._drives), f"checkpoint-refiner-from-{done}", adapting=None)
