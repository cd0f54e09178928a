"""Recipe files: everything about a training run but its data and its output folder."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from fdp_core.errors import InputError
from fdp_core.networks.factory import is_default
from fdp_core.settings import read_yaml
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.paper.recipe import PaperRecipe
from fdp_core.training.settings import TeacherSettings

type Recipe = DefaultRecipe | PaperRecipe


@dataclass(frozen=True)
class Stage:
    """It starts from the weights that the stage before it left."""

    name: str  # empty for the one stage of a file that has no `stages`
    recipe: Recipe
    teach: TeacherSettings | None = None  # labels the data first, and the stage trains on those labels


def read_stages(path: Path, changes: Iterable[str] = (), only: str | None = None) -> list[Stage]:
    """A change like `seed=3` holds for every stage, and one like `stages.distil.seed=3` for that one."""
    shared, changes = read_yaml(path), list(changes)
    named = _named_stages(shared.pop("stages"), path) if "stages" in shared else {"": {}}
    general = [change for change in changes if not change.startswith("stages.")]
    aimed = [change.removeprefix("stages.").partition(".")[::2] for change in changes if change not in general]
    for name in {name for name, _ in aimed} | ({only} - {None}):
        if name not in named:
            raise InputError(f"{path} has no stage {name}; it has: {', '.join(named) or 'no stages'}")
    stages = []
    for name in named if only is None else [only]:
        source = f"{path}, stage {name}" if name else str(path)
        values = _changed(_merged(shared, named[name]), [*general, *(change for to, change in aimed if to == name)])
        teach = None
        if name and "teach" in values:
            teach = TeacherSettings.parse(values.pop("teach") or {}, f"{source}, teach")
        stages.append(Stage(name, _parse(values, source), teach))
    return stages


def _named_stages(stages: object, path: Path) -> dict[str, dict[str, Any]]:
    if not isinstance(stages, dict) or not stages or not all(isinstance(own, dict) for own in stages.values()):
        raise InputError(f"{path}: stages must hold each stage's name, with that stage's keys under it")
    if bad := [name for name in stages if not re.fullmatch(r"\w+", str(name))]:
        raise InputError(f"{path}: the stage {bad[0]!r} names a folder, so it may hold letters, digits and _ alone")
    return {str(name): own for name, own in stages.items()}


def read_recipe(path: Path, changes: Iterable[str] = ()) -> Recipe:
    """Of a file with one stage."""
    first, *later = read_stages(path, changes)
    if later:
        raise InputError(f"{path} has several stages, and a recipe with one is needed here")
    return first.recipe


def changed(recipe: PaperRecipe, *changes: str) -> PaperRecipe:
    return PaperRecipe.parse(_changed(recipe.model_dump(), changes), "the recipe")


def _parse(values: dict[str, Any], source: str) -> Recipe:
    return (DefaultRecipe if is_default(values.get("network")) else PaperRecipe).parse(values, source)


def _merged(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    sections = [key for key, value in own.items() if isinstance(value, dict) and isinstance(shared.get(key), dict)]
    return copy.deepcopy(shared | own | {key: _merged(shared[key], own[key]) for key in sections})


def _changed(values: dict[str, Any], changes: Iterable[str]) -> dict[str, Any]:
    for change in changes:
        key, _, text = change.partition("=")
        *sections, name = key.split(".")
        try:
            section = values
            for each in sections:
                section = section.setdefault(each, {})
            section[name] = yaml.safe_load(text)
            if not text:
                raise TypeError
        except (yaml.YAMLError, TypeError, AttributeError):
            raise InputError(
                f"--set {change!r}: expected a recipe's key and a value, as in meta.batch_size=3"
            ) from None
    return values
