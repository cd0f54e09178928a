"""Training the refiner, with no labels: it should give what the model sees when it gets there."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from fdp_core.drives.base import Excerpt, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.forecasting.contact import Bumper
from fdp_core.forecasting.depth_images import DepthImages
from fdp_core.forecasting.settings import ImageSettings
from fdp_core.horizons import MAX_HORIZON_S, frame_at
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.default.refiner import FAR_LOG_M, Drawn
from fdp_core.networks.inputs import Preprocessor
from fdp_core.networks.protocol import PresentDepth, PresentRuntime
from fdp_core.networks.runtime.devices import fastest_dtype
from fdp_core.perception.builder import SceneBuilder
from fdp_core.perception.health import Health
from fdp_core.perception.settings import PerceptionSettings
from fdp_core.training.default.losses import leaning_error
from fdp_core.training.default.recipe import DefaultRecipe
from fdp_core.training.loop import Phase, StepNumbers
from fdp_core.training.processes import own_share

_RUN_FRAMES = 150
_NO_BUMPER = Bumper(0, 0, 0)  # contacts are drawn after the refiner
_SETTLING_FRAMES = 3
_SKY_WEIGHT = 0.1
_UNSEEN_ERROR = 2.5  # over the error that the network expects


class _Example(NamedTuple):
    drawn: Drawn  # of one horizon, in half precision
    later: Tensor  # (1, 1, h, w): the log depth that the model saw then


class RefinerTraining(Phase):
    name = "training the refiner"
    network: DefaultNetwork
    max_gradient_norm = 1.0

    def __init__(self, network: DefaultNetwork, recipe: DefaultRecipe, drives: list[IndexedDrive]) -> None:
        assert network.refiner is not None
        self.network, self._refiner, self._recipe, self.steps = network, network.refiner, recipe, recipe.refiner.steps
        self.batches, self.optimiser = StepNumbers(), torch.optim.AdamW(self._refiner.parameters())
        runtime = network.runtime(network.device, fastest_dtype(network.device))
        sequences = [drive for drive in drives if drive.stamps is not None]
        runs = [
            Excerpt(drive, start, _RUN_FRAMES) for drive in sequences for start in range(0, len(drive), _RUN_FRAMES)
        ]
        rng, self._by_size = np.random.default_rng([recipe.seed, 3]), defaultdict(list)
        chosen = runs[:: max(1, sum(map(len, runs)) // recipe.refiner.frames)]
        for run in tqdm(chosen, "forecasting for the refiner", disable=None):
            for example in self._examples(run, runtime, rng):
                self._by_size[example.later.shape].append(example)
        self._sizes = [size for size, examples in self._by_size.items() for _ in examples]
        if not self._sizes:
            raise InputError("the refiner learns from sequences, and the data has none: they need times.txt")

    def learning_rates(self, step: int) -> list[float]:
        return [self._recipe.refiner.learning_rate * min(step / 50, 1.005 - step / self.steps)]

    def backward(self, batch: StepNumbers.Batch) -> dict[str, Tensor]:
        rng, count = np.random.default_rng([self._recipe.seed, 4, int(batch.step)]), self._recipe.batch_size
        examples = self._by_size[self._sizes[rng.integers(len(self._sizes))]]
        if not (own := own_share([examples[index] for index in rng.integers(len(examples), size=count)])):
            return {}
        parts = zip(*((*example.drawn, example.later) for example in own), strict=True)
        *inputs, later = (torch.cat(part).to(batch.step.device, torch.float32) for part in parts)
        drawn = Drawn(*inputs)
        if rng.random() < 0.5:
            drawn, later = drawn.mirrored(), later.flip(3)
        log_depth, error = self._refiner(drawn)
        weight = torch.where(later < FAR_LOG_M, 1, _SKY_WEIGHT)
        miss = log_depth - later
        losses = {
            "forecast": (weight * leaning_error(miss)).mean(),
            "uncertainty": 0.03 * (weight * (miss.detach().abs() / error + error.log())).mean(),
        }
        ((losses["forecast"] + losses["uncertainty"]) * len(own) / count).backward()
        return losses

    @torch.no_grad()
    def _examples(self, run: IndexedDrive, runtime: PresentRuntime, rng: np.random.Generator) -> Iterator[_Example]:
        assert run.stamps is not None
        preprocess, recorded = Preprocessor(run.camera, self.network.settings.input_size), []

        def record(drawn: Drawn) -> tuple[Tensor, Tensor]:
            recorded.append(Drawn(*(part.half() for part in drawn)))
            return drawn.log_depth, drawn.seen

        builder = SceneBuilder(preprocess.view, np.inf, PerceptionSettings())
        draw, seen, targets = DepthImages(preprocess.view, torch.device("cpu"), record, ImageSettings()), [], []
        for stored in run:
            frame = preprocess(stored.rgb, float(run.stamps[stored.index]), stored.pose, stored.speed)
            target = frame_at(run.stamps, stored.index, rng.triangular(0, 0.5, 0.85 * MAX_HORIZON_S))
            scene, _ = builder.step(frame, _as_if_unseen(runtime(frame), rng), Health())
            if target is not None and target > stored.index >= _SETTLING_FRAMES:
                horizon_s = float(run.stamps[target]) - frame.stamp
                draw(scene, {horizon_s: scene.ego.present_from_future(horizon_s)}, _NO_BUMPER)
                targets.append(target)
            seen.append(torch.from_numpy(scene.surfaces.depth_m)[None, None].log().clamp(max=FAR_LOG_M + 0.01).half())
        return (_Example(drawn, seen[target]) for drawn, target in zip(recorded, targets, strict=True))


def _as_if_unseen(present: PresentDepth, rng: np.random.Generator) -> PresentDepth:
    """The network knows its training frames too well. On another drive it is wrong in patches, where it is unsure."""
    noise = rng.standard_normal((5, 12), np.float32)
    patches = cv2.resize(noise, present.log_depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
    error = _UNSEEN_ERROR * np.exp(present.log_error.clip(max=-1.2))
    return present._replace(log_depth=present.log_depth + error * patches)
