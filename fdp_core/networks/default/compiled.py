"""The default network in ONNX Runtime: one graph for all that never adapts, and a small one for the decoder."""

import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fdp_core.networks.base import channels_last
from fdp_core.networks.default.decoder import view_geometry
from fdp_core.networks.default.network import DefaultNetwork
from fdp_core.networks.default.refiner import Refine
from fdp_core.networks.inputs import FrameInput
from fdp_core.networks.protocol import Parameters, PresentDepth
from fdp_core.networks.recognition import Recognition
from fdp_core.networks.runtime.compiling import CPU, Compiled, exported
from fdp_core.networks.runtime.tuning import fold_batch_norms, pack_convolutions

_EXAMPLE = (1, 112, 176, 3)  # neither side is a multiple of 32, so that the graph holds the crops which that needs


class _Frozen(nn.Module):
    def __init__(self, network: DefaultNetwork) -> None:
        super().__init__()
        self.encoder, self.heads, self._encode = network.encoder, network.heads, network.encode

    def forward(self, rgb: Tensor) -> list[Tensor]:
        features = self._encode(rgb)
        return [*features, self.heads(features).packed()] if self.heads else features


class _Decoder(nn.Module):
    def __init__(self, network: DefaultNetwork) -> None:
        super().__init__()
        self.decoder = network.decoder

    def forward(self, geometry: Tensor, *features: Tensor) -> Tensor:
        return torch.cat(self.decoder(list(features), geometry), 1)


class CompiledRuntime:
    """`device` is for the refiner and for adaptation. The decoder runs on the CPU, where a swap is quick."""

    def __init__(self, network: DefaultNetwork, device: torch.device, provider: str) -> None:
        self.device, self._own_decoder = device, network.decoder
        network = copy.deepcopy(network).cpu().eval().requires_grad_(False)
        for part in filter(None, (network.encoder, network.heads)):
            fold_batch_norms(part)
        rgb, frozen, decoder = torch.zeros(_EXAMPLE, dtype=torch.uint8), _Frozen(network), _Decoder(network)
        key = f"{network.settings.encoder} {network.settings.mean} {network.settings.std} {network}"
        self._frozen = Compiled(exported(frozen, key, lambda: [(rgb, (1, 2))]), frozen.state_dict(), provider)
        self._graph = exported(
            decoder,
            f"decoder {key}",
            lambda: [(torch.ones(1, 2), ()), *((each, (2, 3)) for each in network.encode(rgb))],
        )
        self._base = self._decoder = Compiled(self._graph, decoder.state_dict(), CPU)
        self._prepared: tuple[Parameters, Compiled] | None = None
        self._case: tuple[tuple[tuple[int, ...], ...], int] | None = None
        self.refiner: Refine | None = None
        if network.refiner is not None:
            pack_convolutions(refiner := channels_last(network.refiner, device))
            self.refiner = refiner

    def for_another_camera(self) -> Self:
        other = copy.copy(self)
        other._decoder, other._prepared = self._base, None
        return other

    def __call__(self, frame: FrameInput, horizon: float = 0.0) -> PresentDepth:
        outputs = self._frozen(np.ascontiguousarray(frame.rgb[None]))
        inputs = view_geometry([frame.view], horizon).numpy(), *outputs[:4]
        log_depth, log_error = self._decoder(*inputs)[0][0]
        self._case = tuple(each.shape for each in inputs), torch.get_num_threads()
        recognition = Recognition.unpacked(outputs[4][0]) if len(outputs) > 4 else None
        return PresentDepth(log_depth, log_error, [torch.from_numpy(each) for each in outputs[:4]], recognition)

    def trainable_decoder(self) -> nn.Module:
        return channels_last(copy.deepcopy(self._own_decoder).requires_grad_(False), self.device)

    def prepare_decoder(self, parameters: Parameters) -> Compiled:
        if (prepared := self._prepared) is None or prepared[0] is not parameters:
            decoder = Compiled(self._graph, {f"decoder.{name}": each for name, each in parameters.items()}, CPU)
            if self._case is not None:
                decoder.session(*self._case)
            prepared = self._prepared = parameters, decoder
        return prepared[1]

    def load_decoder(self, parameters: Parameters) -> None:
        self._decoder = self.prepare_decoder(parameters)
