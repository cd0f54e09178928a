import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fdp_core import Camera, InputError
from fdp_core.adaptation.reconstruction import ReconstructionTask, redrawing_loss
from fdp_core.cli import main
from fdp_core.drives.base import Excerpt
from fdp_core.drives.folder import write_folder
from fdp_core.drives.synthetic import SyntheticDrive
from fdp_core.drives.synthetic.world import World, wall
from fdp_core.networks.model_files import load_model, read_tensors
from fdp_core.training.meta_gradient import meta_gradient
from fdp_core.training.paper.clips import ClipBatch, ClipBatches, Pairs, find_pairs
from fdp_core.training.paper.filled import FilledDepth
from fdp_core.training.paper.losses import depth_loss, ssim_loss
from fdp_core.training.paper.phases import MetaTraining, Pretraining
from fdp_core.training.trainer import Trainer
from tests.tiny import RECIPES, TINY, random_clips, tiny_model, tiny_recipe

CAMERA = Camera(64, 32, 1000, 1000, 31.5, 15.5)  # so long a lens that it sees only the wall
TOWARDS_A_WALL = SyntheticDrive(World((wall(30),), speed_mps=10), CAMERA, frames=14)


def arguments(command, name, data, out, *changes):
    given = [command, RECIPES[name], "--data", data, "--out", out, "--no-pretrained", "--device", "cpu"]
    return [*map(str, given), "--set", *TINY, *changes]


def test_ssim_against_its_definition():
    first, second = np.random.default_rng(0).random((2, 30, 40))
    second = (first + second) / 2

    def mean(image):
        return gaussian_filter(image, 1.5, radius=5)[5:-5, 5:-5]

    a, b = mean(first), mean(second)
    covariance, variances = mean(first * second) - a * b, mean(first**2) - a**2 + mean(second**2) - b**2
    ssim = (2 * a * b + 1e-4) * (2 * covariance + 9e-4) / ((a**2 + b**2 + 1e-4) * (variances + 9e-4))
    loss = ssim_loss(*(torch.from_numpy(image)[None, None] for image in (first, second)))
    assert loss.item() == pytest.approx((1 - ssim.mean()) / 2)


def test_equations_one_and_two_by_hand():
    scales = [
        torch.full((1, 1, 8 << n, 16 << n), share, dtype=torch.float64) for n, share in enumerate((0.5, 0.5, 0.25))
    ]
    loss = depth_loss(tiny_model().network, scales, torch.full((1, 1, 32, 64), 20.0, dtype=torch.float64), 0.1)
    assert loss.item() == pytest.approx(2 / 3 * (0.25 + 0.1 * (1 - 0.2501 / 0.3126) / 2))
    clip = torch.zeros(1, 4, 2, 2, 3, dtype=torch.uint8)
    clip[:, 1, ..., 2] = 255
    redrawn = torch.zeros(1, 12, 2, 2)
    redrawn[:, 5] = 0.4
    assert redrawing_loss(redrawn, clip).item() == pytest.approx(0.6 / 12)


@pytest.mark.parametrize("name", ["paper-3dcnn", "paper-convlstm"])
def test_the_meta_gradient_matches_finite_differences(name):
    model, clip = tiny_model(name, "adaptation.learning_rate=1.0e-3"), random_clips(1)
    network, truth_m = model.network.double(), 5 + 40 * torch.rand(1, 1, 32, 64, dtype=torch.float64)
    task = ReconstructionTask(network, model.adaptation)
    start = task.base = {key: value + 0.02 * torch.randn_like(value) for key, value in task.base.items()}

    def outer(parameters):
        return depth_loss(network, torch.func.functional_call(network, parameters, (clip,))[0], truth_m, 0.1)

    exact, first_order = (meta_gradient(start, task, [clip] * 5, outer, second)[1] for second in (True, False))
    for part in ("encoder", "auxiliary_branch", "depth_branch"):
        direction = {key: torch.randn_like(value) * key.startswith(part) for key, value in start.items()}
        losses = []
        for step in (1e-9, -1e-9):
            task.base = {key: value + step * direction[key] for key, value in start.items()}
            losses.append(outer(task.adapt(clip)).item())  # by the very call that a drive adapts with
        slope = pytest.approx((losses[0] - losses[1]) / 2e-9, rel=1e-3)
        along = [sum((each[key] * direction[key]).sum() for key in start).item() for each in (exact, first_order)]
        assert along[0] == slope
        assert (along[1] == slope) == (part == "depth_branch")


def test_a_clip_adapts_in_a_batch_as_it_does_alone():
    recipe, clips, truth_m = tiny_recipe(), random_clips(2), torch.full((2, 1, 32, 64), 30.0)
    pairs = Pairs([TOWARDS_A_WALL], recipe, FilledDepth())

    def gradient(part):
        network = tiny_model().network.train()
        for parameter in network.parameters():
            parameter.grad = torch.zeros_like(parameter)
        MetaTraining(network, recipe, pairs).backward(ClipBatch(clips[part], truth_m[part], torch.tensor(1.0)))
        return torch.cat([parameter.grad.flatten() for parameter in network.parameters()])

    torch.testing.assert_close(gradient(slice(2)), gradient(slice(1)) + gradient(slice(1, 2)))


def test_pairs_and_the_schedule():
    recipe = tiny_recipe("paper-3dcnn", "network.horizon_s=0.3", "batch_size=1")
    assert [pair[1:] for pair in find_pairs([TOWARDS_A_WALL], recipe.network)] == [
        ([0, 3, 6, 9], 12),
        ([1, 4, 7, 10], 13),
    ]
    assert not find_pairs([SyntheticDrive(World(), CAMERA, rate_hz=5)], tiny_recipe().network)
    pairs = Pairs([TOWARDS_A_WALL], recipe, FilledDepth())
    batches = ClipBatches(pairs, 1, (0,), flip=True)
    assert sorted(batches[step].depth_m.mean().item() for step in range(4)) == pytest.approx([17, 17, 18, 18])
    stage = Pretraining(tiny_model().network, recipe, pairs)
    assert stage.steps == 50
    assert [stage.learning_rates(step)[0] for step in (30, 31, 40, 41)] == [1e-4, 5e-5, 5e-5, 2.5e-5]


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_learns(name, tmp_path):
    recipe = tiny_recipe(name, "meta={}", "learning_rate=0.02", "epochs=100", "halve_at_epochs=[70,80,90]")
    drive = SyntheticDrive(World((wall(24),), speed_mps=0), CAMERA, frames=5)
    network = load_model(Trainer([drive], pretrained=False).train(recipe, tmp_path / "run")).network
    clip = torch.from_numpy(drive.frame(0).rgb).expand(1, network.settings.frames, -1, -1, -1)
    assert network.depth_m(network(clip)[0]).median().item() == pytest.approx(24, rel=0.15)


def test_a_killed_run_resumes_to_the_same_weights(street_folder, tmp_path):
    changes = "epochs=1", "meta.epochs=0.6", "meta.batch_size=2", "adaptation.steps=2", "checkpoint_every=1"
    killed, whole = (arguments("train", "paper-3dcnn", street_folder, tmp_path / name, *changes) for name in "ab")
    process = subprocess.Popen([sys.executable, "-m", "fdp_core.cli", *killed])
    while not (tmp_path / "a/model.safetensors").exists() and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert 0 < read_tensors(tmp_path / "a/checkpoint-meta-from-3.safetensors", "checkpoint")[1]["step"] < 6
    main(killed)
    main([*whole, "--val", "synthetic"])
    first, second = (load_model(tmp_path / name / "model.safetensors").network.state_dict() for name in "ab")
    torch.testing.assert_close(first, second, rtol=0, atol=0)

    curves = EventAccumulator(str(tmp_path / "b/curves/checkpoint")).Reload()
    assert [event.step for event in curves.Scalars("loss/depth")] == [1, 2, 3]
    assert curves.Scalars("validation/abs_rel")[0].value > 0
    assert curves.Tags()["images"]


def test_two_processes_give_the_gradient_of_one(street_folder, tmp_path):
    # Three pairs do not split evenly. So slow a first stage hands both runs the same weights for the second.
    changes = "batch_size=3", "meta.batch_size=3", "learning_rate=1.0e-30"
    script = tmp_path / "in_fp32.py"
    script.write_text(
        "import torch, fdp_core.cli, fdp_core.training.loop as loop\n"
        "loop.fastest_dtype = lambda device: torch.float32\n"
        "fdp_core.cli.main()\n"
    )
    launchers = {"one": [], "two": ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]}
    launchers["two"] += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    for name, launcher in launchers.items():
        given = arguments("train", "paper-3dcnn", street_folder, tmp_path / name, *changes)
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        subprocess.run(
            [sys.executable, *launcher, script, *given, "--steps", "1"], check=True, env=environment, timeout=300
        )
    for stage in ("checkpoint", "checkpoint-meta-from-1"):
        # After one step, Adam's first moment is a tenth of the gradient.
        files = (read_tensors(tmp_path / name / f"{stage}.safetensors", "checkpoint")[0] for name in launchers)
        one, two = (
            torch.cat([file[key].flatten() for key in sorted(file) if key.endswith("exp_avg")]) for file in files
        )
        assert (one - two).norm() < 1e-3 * one.norm()


def test_ablate_prints_every_row_beside_the_published_one_and_resumes(street, tmp_path, capsys):
    write_folder(Excerpt(street, 0, 8), tmp_path / "train")
    write_folder(Excerpt(street, 16, 8), tmp_path / "val")
    given = arguments("ablate", "paper-3dcnn", tmp_path / "train", tmp_path / "out", "adaptation.steps=1")
    given[2:2] = [str(RECIPES["dorn"]), "--steps", "1", "--batch-sizes", "1"]
    with pytest.raises(SystemExit, match="in both the training and the validation data"):
        main(given)
    main(given := [*given, "--val", str(tmp_path / "val")])
    tables = capsys.readouterr().out
    published = {"primary only": 101, "multi-task": 98, "multi-task + adaptation": 112, "meta-auxiliary, N=1": 97}
    published |= {"meta-auxiliary, N=5": 94, "present": 91, "direct copy": 109}
    scores = {row["method"]: row["all"] for row in json.loads((tmp_path / "out/scores.json").read_text())}
    assert scores.keys() == published.keys()
    for method, thousandths in published.items():
        assert f"{method} {scores[method]['abs_rel']:.3f} ({thousandths / 1000:.3f})" in " ".join(tables.split())
    assert scores["multi-task"] != scores["multi-task + adaptation"]
    assert (tmp_path / "out/sheet-100ms.png").stat().st_size > 10_000

    kept = {
        file: file.stat().st_mtime_ns for pattern in ("checkpoint*.*", "scores-*") for file in tmp_path.rglob(pattern)
    }
    main(given)
    assert capsys.readouterr().out == tables
    assert {file: file.stat().st_mtime_ns for file in kept} == kept


def test_faults_are_named_before_training_starts(street, tmp_path):
    with pytest.raises(InputError, match=r"no usable clip: one needs 4 frames 0\.1 s apart"):
        Trainer([Excerpt(street, 0, 4)]).train(tiny_recipe(), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    for change, cause in [
        ("meta.bach_size=3", "unknown key"),
        ("epochs", "expected a recipe's key"),
        ("network.auxiliary=false", "needs the auxiliary branch"),
    ]:
        with pytest.raises(InputError, match=cause):
            tiny_recipe("paper-3dcnn", change)
