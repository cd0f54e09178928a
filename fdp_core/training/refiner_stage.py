"""Training the forecast's learned stage, with no labels: it should give what the model sees when it gets there."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from fdp_core.camera import Resampler
from fdp_core.devices import fastest_dtype
from fdp_core.drives.base import Excerpt, IndexedDrive
from fdp_core.errors import InputError
from fdp_core.forecasting.stage import ForecastStage
from fdp_core.horizons import MAX_HORIZON_S, frame_at
from fdp_core.networks.default import DefaultNetwork, view_geometry
from fdp_core.networks.inference import InferenceNetwork
from fdp_core.networks.refiner import FAR_LOG_M, Drawn
from fdp_core.training.loop import Stage, StepNumbers
from fdp_core.training.losses import leaning_error
from fdp_core.training.processes import own_share
from fdp_core.training.recipe import DefaultRecipe

_RUN_FRAMES = 150
_SETTLING_FRAMES = 3
_SKY_WEIGHT = 0.1
_UNSEEN_ERROR = 2.5  # over the error that the network expects


class _Example(NamedTuple):
    drawn: Drawn  # of one horizon, in half precision
    later: Tensor  # (1, 1, h, w): the log depth that the model saw then


class RefinerTraining(Stage):
    name = "training the refiner"
    network: DefaultNetwork
    max_gradient_norm = 1.0

    def __init__(self, network: DefaultNetwork, recipe: DefaultRecipe, drives: list[IndexedDrive]) -> None:
        assert network.refiner is not None
        self.network, self._refiner, self._recipe, self.steps = network, network.refiner, recipe, recipe.refiner.steps
        self.batches, self.optimiser = StepNumbers(), torch.optim.AdamW(self._refiner.parameters())
        live = InferenceNetwork(network, network.mean.device, fastest_dtype(network.mean.device))
        sequences = [drive for drive in drives if drive.stamps is not None]
        runs = [
            Excerpt(drive, start, _RUN_FRAMES) for drive in sequences for start in range(0, len(drive), _RUN_FRAMES)
        ]
        rng, self._by_size = np.random.default_rng([recipe.seed, 3]), defaultdict(list)
        chosen = runs[:: max(1, sum(map(len, runs)) // recipe.refiner.frames)]
        for run in tqdm(chosen, "forecasting for the refiner", disable=None):
            for example in self._examples(run, live, rng):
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
    def _examples(self, run: IndexedDrive, live: InferenceNetwork, rng: np.random.Generator) -> Iterator[_Example]:
        assert run.stamps is not None
        resample, recorded = Resampler(run.camera, *self.network.settings.input_size(run.camera)), []

        def record(drawn: Drawn) -> tuple[Tensor, Tensor]:
            recorded.append(Drawn(*(part.half() for part in drawn)))
            return drawn.log_depth, drawn.seen

        stage, seen, targets = ForecastStage(resample.view, np.inf, torch.device("cpu"), record), [], []
        geometry = view_geometry([resample.view])
        for frame in run:
            horizons, stamp = [], float(run.stamps[frame.index])
            target = frame_at(run.stamps, frame.index, rng.triangular(0, 0.5, 0.85 * MAX_HORIZON_S))
            if target is not None and target > frame.index >= _SETTLING_FRAMES:
                horizons.append(float(run.stamps[target]) - stamp)
                targets.append(target)
            rgb = resample(frame.rgb)
            (_, log_depth, log_error), grey = live(rgb, geometry), cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
            # The network knows these frames too well. On an unseen drive it is wrong in patches, where it has doubts.
            patches = cv2.resize(
                rng.standard_normal((5, 12), np.float32), log_depth.shape[::-1], interpolation=cv2.INTER_CUBIC
            )
            log_depth = log_depth + _UNSEEN_ERROR * np.exp(log_error.clip(max=-1.2)) * patches
            forecast, _ = stage.step(stamp, grey, log_depth, log_error, frame.pose, frame.speed, horizons, horizons)
            surfaces = forecast.surfaces
            assert surfaces is not None
            seen.append(torch.from_numpy(surfaces.points[None, 2:]).log().clamp(max=FAR_LOG_M + 0.01).half())
        return (_Example(drawn, seen[target]) for drawn, target in zip(recorded, targets, strict=True))
