"""Models of the transformers library, from Hugging Face or a folder."""

import copy
import math
from pathlib import Path
from typing import Any, Never

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fdp_core.errors import InputError, first_line
from fdp_core.geometry.camera import Camera
from fdp_core.networks.default.refiner import Refine
from fdp_core.networks.default.settings import DefaultSettings
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import Adapted, Parameters, PresentDepth
from fdp_core.networks.runtime.devices import without_tf32
from fdp_core.program import switch_off_telemetry

_NEAREST_M = 0.1
_ERROR = 0.12  # these models state none of their own


def import_transformers(purpose: str) -> Any:
    switch_off_telemetry()
    try:
        import transformers
    except ImportError:
        raise InputError(f"{purpose} needs transformers: pip install 'fdp[transformers]'") from None
    return transformers


def load_pretrained(auto_class: str, name: str, **options: Any) -> Any:
    """`auto_class` is one of transformers', such as AutoConfig. A model's own code is never run."""
    transformers = import_transformers(name)
    transformers.logging.disable_progress_bar()
    options |= {"trust_remote_code": False, "local_files_only": Path(name).is_dir()}
    try:
        return getattr(transformers, auto_class).from_pretrained(name, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot load {name} from a folder or Hugging Face: {first_line(error)}") from None


class HubModel:
    """A frozen model, with the preprocessing that it was trained with."""

    def __init__(self, auto_class: str, name: str) -> None:
        self.model = load_pretrained(auto_class, name, use_safetensors=True).eval().requires_grad_(False)
        self.processor = load_pretrained("AutoImageProcessor", name)

    def pixels(self, rgb: np.ndarray, **options: bool) -> Tensor:
        """(H, W, 3) uint8 to the model's input."""
        pixels = self.processor(images=rgb, return_tensors="pt", **options)["pixel_values"]
        return pixels.to(self.model.device, self.model.dtype)


def is_backbone(name: str) -> bool:
    return load_pretrained("AutoConfig", name).model_type.startswith("dinov2")


class MetricDepthModel(HubModel):
    """Depth Anything V2's metric models, and their kin."""

    def __init__(self, name: str) -> None:
        config = load_pretrained("AutoConfig", name)
        if config.model_type == "dpt" or getattr(config, "depth_estimation_type", "metric") != "metric":
            raise InputError(f"{name} gives relative depth, and fdp needs metres: choose a metric model")
        super().__init__("AutoModelForDepthEstimation", name)

    @torch.no_grad()
    def depth_m(self, rgb: np.ndarray) -> Tensor:
        """(H, W) float32, of the picture's size. +Inf at the end of the model's range."""
        sizes = [rgb.shape[:2]]
        unpadding = {"source_sizes": sizes} if self.model.config.model_type == "zoedepth" else {}
        with without_tf32(self.model.device):
            output = self.model(self.pixels(rgb))
        output.predicted_depth = output.predicted_depth.float()
        (result,) = self.processor.post_process_depth_estimation(output, target_sizes=sizes, **unpadding)
        depth_m = result["predicted_depth"].reshape(sizes[0]).clamp(min=_NEAREST_M)
        return depth_m.masked_fill(depth_m > 0.98 * getattr(self.model.config, "max_depth", math.inf), math.inf)


class HubNetwork:
    """A metric depth model in the place of the default network."""

    settings = DefaultSettings(pixel_budget=512 * 288, max_focal_px=700)

    def __init__(self, name: str) -> None:
        self._metric = MetricDepthModel(name)

    def runtime(self, device: torch.device, dtype: torch.dtype) -> "HubRuntime":
        return HubRuntime(self._metric, device, dtype)

    def export_graph(self, view: Camera) -> Never:
        raise InputError("a model of transformers has its own exporter")

    def adapted_weights(self, adapted: Adapted) -> Never:
        raise InputError("a model of transformers cannot be saved as an fdp model file")


class HubRuntime:
    refiner: Refine | None = None

    def __init__(self, metric: MetricDepthModel, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self._metric = device, copy.deepcopy(metric)
        self._metric.model.to(device, dtype)

    def for_another_camera(self) -> "HubRuntime":
        return self

    def __call__(self, frame: FrameInput, horizon: float = 0.0) -> PresentDepth:
        inverse = functional.avg_pool2d(1 / self._metric.depth_m(frame.rgb)[None], 2)[0]
        log_depth = -inverse.log().cpu().numpy()
        return PresentDepth(log_depth, np.full_like(log_depth, math.log(_ERROR)))

    def trainable_decoder(self) -> None:
        return None

    def load_decoder(self, parameters: Parameters) -> Never:
        raise TypeError("a model of transformers has no decoder that adapts")

    prepare_decoder = load_decoder
