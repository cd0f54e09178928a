import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

from fdp_core import InputError
from fdp_core.cli import main
from fdp_core.drives.folder import FolderDrive
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.networks.model_files import DEFAULT_MODEL, load_model, read_tensors
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.recipe import read_stages
from fdp_core.training.stages import train_stages
from fdp_core.training.trainer import Trainer, inherited_licence
from tests.conftest import ROOT

SHIPPED = ROOT / "params" / "recipes" / "default.yaml"
# What the first release wrote: each of its five recipes as its checkpoints hold it, and one checkpoint's tensors.
RELEASED = json.loads(Path(__file__).with_name("released_checkpoints.json").read_text())
TWO_STAGES = """
steps: 2
batch_size: 2
samples: {crops: [[96, 64]], synthetic_share: 0}
stages:
  first: {}
  second: {seed: 1, samples: {pitch_deg: 0}, teach: {every: 12}}
"""


def written(tmp_path, text):
    (path := tmp_path / "recipe.yaml").write_text(text)
    return path


def weights(path):
    return load_model(path).network.state_dict()


def test_a_stage_wins_over_the_shared_keys_and_a_change_over_both(tmp_path):
    first, second = read_stages(written(tmp_path, TWO_STAGES), ["stages.second.steps=9", "steps=5", "seed=4"])
    assert [(each.recipe.steps, each.recipe.seed, each.recipe.samples.pitch_deg) for each in (first, second)] == [
        (5, 4, 2),
        (9, 4, 0),
    ]
    assert second.recipe.samples.crops == ((96, 64),)
    assert (first.teach, second.teach.every) == (None, 12)


@pytest.mark.parametrize(
    ("text", "changes", "cause"),
    [
        ("stages: [a, b]", [], "each stage's name"),
        ("stages: {../up: {}}", [], "names a folder"),
        ("stages: {a: {stepz: 1}}", [], "stage a: stepz = 1: unknown key"),
        ("stages: {a: {}}", ["stages.b.steps=1"], "has no stage b; it has: a"),
    ],
)
def test_a_bad_stage_is_named(text, changes, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_stages(written(tmp_path, text), changes)


def test_stages_give_what_the_commands_give_one_by_one_and_resume(metric, street_folder, tmp_path):
    recipe, data = str(written(tmp_path, TWO_STAGES)), ("--data", str(street_folder))

    def train(out, *more):
        changes = "--set", f"stages.second.teach.teacher={metric}"
        main(["train", recipe, "--out", str(tmp_path / out), "--no-pretrained", "--device", "cpu", *more, *changes])
        return tmp_path / out / "model.safetensors"

    first = train("first", *data, "--stage", "first")
    main(
        [
            "teach",
            *data,
            "--out",
            str(tmp_path / "taught"),
            "--teacher",
            str(metric),
            "--every",
            "12",
            "--device",
            "cpu",
        ]
    )
    by_hand = weights(train("second", "--data", str(tmp_path / "taught"), "--stage", "second", "--init", str(first)))

    assert not torch.equal(
        weights(train("whole", *data, "--steps", "1"))["decoder.head.bias"], by_hand["decoder.head.bias"]
    )
    torch.testing.assert_close(weights(train("whole", *data)), by_hand, rtol=0, atol=0)
    kept = {file: file.stat().st_mtime_ns for file in (tmp_path / "whole").glob("*/*.safetensors")}
    train("whole", *data)
    assert {file: file.stat().st_mtime_ns for file in kept} == kept

    (tmp_path / "used").mkdir()
    shutil.copy(recipe, tmp_path / "used")
    with pytest.raises(SystemExit, match="not empty"):
        train("used", *data)
    with pytest.raises(SystemExit, match="has no stage third; it has: first, second"):
        train("third", *data, "--stage", "third")


@pytest.mark.parametrize("licence", ["MIT", "''"])
def test_fine_tuning_cannot_relabel_the_shipped_weights(licence, street_folder, tmp_path):
    stages = read_stages(SHIPPED, [f"licence={licence}", "batch_size=1", "samples.synthetic_share=0"])[:1]
    trainer = Trainer([FolderDrive(street_folder)], max_steps=1, pretrained=False)
    assert load_model(train_stages(trainer, stages, tmp_path, DEFAULT_MODEL)).licence == "CC-BY-NC-SA-4.0"


@pytest.mark.parametrize(
    ("start", "recipe", "licence"),
    [
        ("", "MIT", "MIT"),
        ("MIT", "", "MIT"),
        ("MIT", "MIT", "MIT"),
        ("MIT", "CC-BY-NC-4.0", "MIT AND CC-BY-NC-4.0"),
        ("MIT AND CC-BY-NC-4.0", "MIT", "MIT AND CC-BY-NC-4.0"),
    ],
)
def test_the_licence_of_the_data_only_adds_to_that_of_the_weights(start, recipe, licence):
    assert inherited_licence(start, recipe) == licence


def test_the_shipped_stages_are_the_recipes_that_made_the_weights():
    stages = {stage.name: stage.recipe for stage in read_stages(SHIPPED)}
    assert list(stages) == [*RELEASED["recipes"], "road_users"]
    for name, values in RELEASED["recipes"].items():
        assert Trainer([]).describe(stages[name]) == Trainer([]).describe(DefaultRecipe.parse(values, name))


def test_a_released_checkpoint_is_carried_on_as_the_first_stage(tmp_path):
    shipped, shapes = safetensors.torch.load_file(DEFAULT_MODEL), RELEASED["shapes"]
    tensors = {name: shipped.get(name.removeprefix("network/"), torch.ones(shape)) for name, shape in shapes.items()}
    safetensors.torch.save_file(tensors, tmp_path / "checkpoint.safetensors", {"fdp": json.dumps(RELEASED["header"])})
    train_stages(Trainer([SyntheticDrive()], max_steps=2, pretrained=False), read_stages(SHIPPED)[:1], tmp_path, None)
    assert read_tensors(tmp_path / "measured" / "checkpoint.safetensors", "checkpoint")[1]["step"] == 2
    name = "decoder.head.weight"
    torch.testing.assert_close(weights(tmp_path / "model.safetensors")[name], shipped[name], rtol=0, atol=1e-3)
