"""The rows of the paper's tables, and the training run behind each."""

from collections.abc import Sequence
from dataclasses import dataclass

from fdp_core.errors import InputError
from fdp_core.horizons import check_horizons, horizon_name
from fdp_core.training.paper.recipe import PaperRecipe
from fdp_core.training.recipe import Recipe, changed

PRIMARY, MULTI_TASK, ADAPTED, META = "primary only", "multi-task", "multi-task + adaptation", "meta-auxiliary"
PRESENT, COPY = "present", "direct copy"


@dataclass(frozen=True)
class Run:
    folder: str
    recipe: PaperRecipe
    start: "Run | None" = None


@dataclass(frozen=True)
class Row:
    """One method at one horizon, with one seed."""

    method: str
    horizon_s: float
    run: Run
    adapt: bool = False

    @property
    def architecture(self) -> str:
        return self.run.recipe.network.architecture


def plan_rows(
    recipes: Sequence[Recipe], horizons: Sequence[float] | None, seeds: Sequence[int], batch_sizes: Sequence[int]
) -> list[Row]:
    """A run comes after the one that it starts from."""
    papers = [recipe for recipe in recipes if isinstance(recipe, PaperRecipe)]
    if len({recipe.network.architecture for recipe in papers}) < len(recipes):
        raise InputError("ablate takes one recipe for each of the paper's networks and baselines, and no other")
    own = sorted({recipe.network.horizon_s for recipe in papers} - {0.0}) or [0.1]
    wanted = check_horizons(horizons or own)
    rows = []
    for seed in dict.fromkeys(seeds):
        for recipe in papers:
            recipe = changed(recipe, f"seed={seed}")
            if recipe.network.is_baseline:
                run = Run(f"{recipe.network.architecture}/seed-{seed}", recipe)
                rows += [Row(PRESENT, 0.0, run), *(Row(COPY, horizon, run) for horizon in wanted if horizon)]
            else:
                for horizon in wanted if horizons else [recipe.network.horizon_s]:
                    rows += _ablation(changed(recipe, f"network.horizon_s={horizon}"), batch_sizes)
    return rows


def _ablation(recipe: PaperRecipe, batch_sizes: Sequence[int]) -> list[Row]:
    network, own_size = recipe.network, recipe.meta.batch_size
    if not (recipe.epochs and recipe.meta.epochs):
        raise InputError(f"to ablate {network.architecture}, its epochs and meta.epochs must both be above 0")
    folder = f"{network.architecture}/{horizon_name(network.horizon_s)}/seed-{recipe.seed}"
    # What a phase does not use is reset, so that changing it later leaves that phase's checkpoint valid.
    unadapted = changed(recipe, "meta={}")
    multi_task = Run(f"{folder}/multi-task", unadapted)
    rows = [
        Row(PRIMARY, network.horizon_s, Run(f"{folder}/primary", changed(unadapted, "network.auxiliary=false"))),
        Row(MULTI_TASK, network.horizon_s, multi_task),
        Row(ADAPTED, network.horizon_s, multi_task, adapt=True),
    ]
    varied = batch_sizes if (network.architecture, network.horizon_s) == ("conv3d", 0.1) else ()
    for size in sorted({own_size, *varied}):
        run = Run(f"{folder}/meta-{size}", changed(recipe, "epochs=0", f"meta.batch_size={size}"), multi_task)
        rows.append(Row(f"{META}, N={size}", network.horizon_s, run, adapt=True))
    return rows
