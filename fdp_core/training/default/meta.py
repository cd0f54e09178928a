"""Meta-training the default network: after the very steps that the node takes on a drive, depth should be right."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fdp_core.adaptation.continual import ContinualAdapter
from fdp_core.adaptation.reprojection import ReprojectionTask, Sample
from fdp_core.adaptation.rounds import Replay, Round
from fdp_core.adaptation.settings import AdaptationConfig, LearningSettings
from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError
from fdp_core.geometry.poses import compose
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.default.settings import AdaptationSettings
from fdp_core.networks.inputs import Preprocessor
from fdp_core.networks.protocol import Model, Parameters
from fdp_core.perception.builder import SceneBuilder
from fdp_core.perception.health import Health
from fdp_core.perception.settings import PerceptionSettings
from fdp_core.training.default.augmentation import relit
from fdp_core.training.default.losses import depth_losses
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.loop import Phase, StepNumbers
from fdp_core.training.meta_gradient import meta_gradient
from fdp_core.training.processes import own_share

_ATTEMPTS = 50


class _Episode(NamedTuple):
    rounds: list[Round]  # the last one only judges
    truth_m: Tensor  # (1, 1, H, W), of the last frame
    world_scale: float


class _Recorder(ContinualAdapter):
    """Notes the rounds that the node would run."""

    def reset(self) -> None:
        self.rounds: list[Round] = []
        super().reset()

    def _take_round(self, due: Round) -> None:
        self.rounds.append(due)


class DefaultMetaTraining(Phase):
    """Each episode is a stretch of a drive in another light, and in a world of another size: another mounting height.

    Frames without a depth map are labelled by the weights that the phase starts from, in their own light.
    """

    name = "meta-training"
    network: DefaultNetwork
    max_gradient_norm = 2.0

    def __init__(
        self, model: Model[DefaultNetwork, AdaptationSettings], recipe: DefaultRecipe, drives: list[IndexedDrive]
    ) -> None:
        self.network, self._recipe, self.steps = model.network.eval(), recipe, recipe.meta.steps
        self._starts = [(drive, index) for drive in drives if drive.stamps is not None for index in range(len(drive))]
        self.batches = StepNumbers()
        self.optimiser = torch.optim.Adam(self.network.decoder.parameters())
        self._perception, self._learning = PerceptionSettings(), LearningSettings()
        # Its base shares the network's memory.
        self._task = ReprojectionTask(self.network.decoder, recipe.adaptation, self._learning)
        self._runtime = self.network.runtime(self.network.device, torch.float32)
        self._recorder = _Recorder(model, self._runtime, AdaptationConfig(), self._perception)

    def learning_rates(self, step: int) -> list[float]:
        return [self._recipe.meta.learning_rate * min(1, 2 * (1.005 - step / self.steps))]

    def backward(self, batch: StepNumbers.Batch) -> dict[str, Tensor]:
        task, settings, losses = self._task, self._recipe.meta, []
        for rng in own_share(np.random.default_rng([self._recipe.seed, 2, int(batch.step)]).spawn(settings.batch_size)):
            episode, replay, batches = self._episode(rng), Replay(self._learning), []
            for frames, steps, _ in episode.rounds[:-1]:
                batches += replay.batches([task.prepare(frame) for frame in frames], steps)
            query = task.prepare(episode.rounds[-1].frames[-1])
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
            drive, start = self._starts[rng.integers(len(self._starts))]
            if episode := self._play(drive, start, rng):
                return episode
        raise InputError("meta-training needs drives with poses, in which the vehicle moves for a few seconds")

    def _play(self, drive: IndexedDrive, start: int, rng: np.random.Generator) -> _Episode | None:
        settings = self._recipe.meta
        rounds, light = 1 + int(rng.integers(1, settings.rounds + 1)), int(rng.integers(1 << 31))
        world_scale = float(np.exp(rng.normal(0, settings.scale_spread)))
        preprocess = Preprocessor(drive.camera, self.network.settings.input_size)
        builder, recorder = SceneBuilder(preprocess.view, np.inf, self._perception), self._recorder
        recorder.reset()
        assert drive.stamps is not None
        for index in range(start, len(drive)):
            stored, elapsed_s = drive.frame(index), drive.stamps[index] - drive.stamps[start]
            if stored.pose is None or not 0 <= elapsed_s < 2 * rounds * self._recipe.adaptation.round_s:
                break
            plain = preprocess(stored.rgb, elapsed_s, compose(stored.pose[:3, :3], world_scale * stored.pose[:3, 3]))
            frame = replace(plain, rgb=relit(plain.rgb, np.random.default_rng(light)))
            present = recorder.present_depth(frame)
            recorder.observe(frame, present, builder.step(frame, present, Health())[1])
            if len(recorder.rounds) == rounds:
                truth_m = drive.depth(index) if drive.has_depth(index) else np.exp(self._runtime(plain).log_depth)
                return _Episode(recorder.rounds, self.network.mean.new_tensor(truth_m)[None, None], world_scale)
        return None
