"""The default network's phases, in their order."""

from fdp_core.drives.base import IndexedDrive
from fdp_core.drives.streets import StreetFolder
from fdp_core.errors import InputError
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.protocol import Model
from fdp_core.training.curriculum import Run
from fdp_core.training.default.meta import DefaultMetaTraining
from fdp_core.training.default.parallax_labels import with_parallax_labels
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.default.refiner import RefinerTraining
from fdp_core.training.default.supervised import Supervised
from fdp_core.training.road_users.labelling import gather
from fdp_core.training.road_users.phase import RoadUserTraining


class DefaultCurriculum:
    horizon_s = 0.0

    def __init__(self, recipe: DefaultRecipe, drives: list[IndexedDrive], streets: list[StreetFolder]) -> None:
        self._recipe, self._drives, self._streets = recipe, drives, streets

    def network(self, start: Model | None, pretrained: bool) -> DefaultNetwork:
        recipe, settings = self._recipe, self._recipe.network
        if start is None and (recipe.parallax_labels or not recipe.steps):
            needing = "parallax_labels need" if recipe.parallax_labels else "later phases need"
            raise InputError(f"the recipe's {needing} a trained model to start from: give --init")
        for width, steps in (("refiner_width", recipe.refiner.steps), ("heads_width", recipe.road_users.steps)):
            if not steps:  # a part that this run does not train is handed on as it is
                settings = settings.model_copy(update={width: getattr(start.network.settings, width) if start else 0})
        return DefaultNetwork(settings, pretrained)

    def train(self, run: Run) -> None:
        recipe, network, done = self._recipe, run.model.network, "0"
        if recipe.steps:
            drives = (
                with_parallax_labels(self._drives, network, network.device) if recipe.parallax_labels else self._drives
            )
            done = str(run.train(Supervised(network, recipe, drives), "checkpoint", adapting=False))
        if recipe.road_users.steps:
            material = gather(self._drives, self._streets, recipe.road_users, network.device)
            heads = RoadUserTraining(network, recipe, material)
            done += f"-{run.train(heads, f'checkpoint-heads-from-{done}', adapting=False)}"
        if recipe.meta.steps:
            meta = DefaultMetaTraining(run.model, recipe, self._drives)
            done += f"-{run.train(meta, f'checkpoint-meta-from-{done}', adapting=True)}"
        if recipe.refiner.steps:
            run.train(RefinerTraining(network, recipe, self._drives), f"checkpoint-refiner-from-{done}", adapting=None)
