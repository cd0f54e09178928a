"""The paper's recipes, shrunk until they run in a moment."""

import torch

from fdp_core.networks.factory import build_network
from fdp_core.networks.protocol import Model
from fdp_core.training.recipe import read_recipe
from tests.conftest import ROOT

RECIPES = {
    name: ROOT / "params" / "recipes" / f"{name}.yaml"
    for name in ("paper-3dcnn", "paper-convlstm", "dorn", "densedepth")
}
TINY = ("network.encoder=test_resnet", "network.encoder_stride=16", "network.widths=[8,8,8,4]", "network.size=[64,32]")


def tiny_recipe(name="paper-3dcnn", *changes):
    return read_recipe(RECIPES[name], [*TINY, *changes])


def tiny_model(name="paper-3dcnn", *changes):
    recipe = tiny_recipe(name, *changes)
    torch.manual_seed(0)
    return Model(build_network(recipe.network).eval(), recipe.adaptation)


def random_clips(count, frames=4):
    return torch.randint(256, (count, frames, 32, 64, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(1))
