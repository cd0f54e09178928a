"""Meta-training the default network: after the very steps that the node takes on a drive, depth should be right."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fdp_core.adaptation.adapter import Adapting
from fdp_core.adaptation.continual import ContinualAdapter
from fdp_core.adaptation.inner_loop import Parameters
from fdp_core.adaptation.reprojection import Observation, ReprojectionTask, Sample
from fdp_core.adaptation.rounds import Replay
from fdp_core.camera import Resampler
from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError
from fdp_core.networks.default import DefaultNetwork, view_geometry
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.pipelines import GeometricPipeline
from fdp_core.training.augmentation import relit
from fdp_core.training.loop import Stage, StepNumbers
from fdp_core.training.losses import depth_losses
from fdp_core.training.meta_gradient import meta_gradient
from fdp_core.training.processes import own_share
from fdp_core.training.recipe import DefaultRecipe
from fdp_core.weights import Model

_ATTEMPTS = 50


class _Episode(NamedTuple):
    rounds: list[tuple[list[Observation], int]]  # the frames and the steps of each; the last one only judges
    truth_m: Tensor  # (1, 1, H, W), of the last frame
    world_scale: float


class _Recorder(ContinualAdapter):
    """Notes the rounds that the node would run."""

    def reset(self) -> None:
        self.rounds: list[tuple[list[Observation], int]] = []
        super().reset()

    def _take_round(self, frames: list[Observation], steps: int, due_s: float) -> None:
        self.rounds.append((frames, steps))


class DefaultMetaTraining(Stage):
    """Each episode is a stretch of a drive in another light, and in a world of another size: another mounting height.

    Frames without a depth map are labelled by the weights that the stage starts from, in their own light.
    """

    name = "meta-training"
    network: DefaultNetwork
    max_gradient_norm = 2.0

    def __init__(self, model: Model, recipe: DefaultRecipe, drives: list[IndexedDrive]) -> None:
        assert isinstance(model.network, DefaultNetwork)
        self.network, self._recipe, self.steps = model.network.eval(), recipe, recipe.meta.steps
        self._starts = [(drive, index) for drive in drives if drive.stamps is not None for index in range(len(drive))]
        self.batches, device = StepNumbers(), self.network.mean.device
        self.optimiser = torch.optim.Adam(self.network.decoder.parameters())
        self._task = ReprojectionTask(self.network.decoder, recipe.adaptation)  # its base shares the network's memory
        self._labeller = InferenceNetwork(self.network, device, torch.float32)
        self._pipeline = GeometricPipeline(model, torch.float32, Adapting(False, False, False, None, device))
        self._pipeline.adapter = self._recorder = _Recorder(
            model, Adapting(True, True, False, None, device), self._labeller
        )

    def learning_rates(self, step: int) -> list[float]:
        return [self._recipe.meta.learning_rate * min(1, 2 * (1.005 - step / self.steps))]

    def backward(self, batch: StepNumbers.Batch) -> dict[str, Tensor]:
        task, settings, losses = self._task, self._recipe.meta, []
        for rng in own_share(np.random.default_rng([self._recipe.seed, 2, int(batch.step)]).spawn(settings.batch_size)):
            episode, replay, batches = self._episode(rng), Replay(), []
            for frames, steps in episode.rounds[:-1]:
                batches += replay.batches([task.prepare(frame) for frame in frames], steps)
            query = task.prepare(episode.rounds[-1][0][-1])
            adapted = partial(self._depth_loss, query, episode.truth_m * episode.world_scale)
            # The weights must also stay right as they are: a drive starts from them, and may never adapt.
            results = [
                meta_gradient(task.base, task, batches, adapted, settings.second_order),
                meta_gradient(task.base, task, [], partial(self._depth_loss, query, episode.truth_m), False),
            ]
            losses.append(torch.stack([loss for loss, _ in results]))
            for name, parameter in self.network.decoder.named_parameters():
                assert parameter.grad is not None
                parameter.grad += sum(gradients[name] for _, gradients in results) / settings.batch_size
        if not losses:
            return {}
        return dict(zip(("depth after adapting", "depth before"), torch.stack(losses).mean(0), strict=True))

    def _depth_loss(self, query: Sample, truth_m: Tensor, parameters: Parameters) -> Tensor:
        log_depth = self._task.predict(parameters, query)[None, None]
        losses = depth_losses(log_depth, torch.zeros_like(log_depth), truth_m, self._recipe.network.max_depth_m)
        return losses["depth"] + losses["sky"]

    @torch.no_grad()
    def _episode(self, rng: np.random.Generator) -> _Episode:
        for _ in range(_ATTEMPTS if self._starts else 0):
            if episode := self._play(*self._starts[rng.integers(len(self._starts))], rng):
                return episode
        raise InputError("meta-training needs drives with poses, in which the vehicle moves for a few seconds")

    def _play(self, drive: IndexedDrive, start: int, rng: np.random.Generator) -> _Episode | None:
        settings = self._recipe.meta
        rounds, light = 1 + int(rng.integers(1, settings.rounds + 1)), int(rng.integers(1 << 31))
        world_scale = float(np.exp(rng.normal(0, settings.scale_spread)))
        resample = Resampler(drive.camera, *self.network.settings.input_size(drive.camera))
        self._recorder.reset()
        self._pipeline.start(resample.view)
        assert drive.stamps is not None
        for index in range(start, len(drive)):
            frame, elapsed_s = drive.frame(index), drive.stamps[index] - drive.stamps[start]
            if frame.pose is None or not 0 <= elapsed_s < 2 * rounds * self._recipe.adaptation.round_s:
                break
            rgb, pose = resample(frame.rgb), frame.pose.copy()
            pose[:3, 3] *= world_scale
            self._pipeline.step(relit(rgb, np.random.default_rng(light)), elapsed_s, pose, None, (), ())
            if len(self._recorder.rounds) == rounds:
                geometry = view_geometry([resample.view])
                truth_m = drive.depth(index) if drive.has_depth(index) else np.exp(self._labeller(rgb, geometry)[1])
                return _Episode(self._recorder.rounds, self.network.mean.new_tensor(truth_m)[None, None], world_scale)
        return None
