"""Running a torch module in ONNX Runtime.

It is exported once for an architecture, with the weights and the picture's size left open. A session is then made for
given weights and a given size, which takes milliseconds.
"""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fdp_core.errors import InputError
from fdp_core.files import cache_folder
from fdp_core.program import switch_off_telemetry

CPU = "CPUExecutionProvider"
_MAX_SESSIONS = 8  # a rig's cameras may differ in size

_graphs: dict[str, bytes] = {}


@cache
def onnx_runtime() -> Any | None:
    """None where it is not installed."""
    switch_off_telemetry()
    try:
        import onnxruntime
    except ImportError:
        return None
    return onnxruntime


def find_provider(name: str) -> str:
    """ONNX Runtime's own name, from one like `tensorrt`."""
    available = runtime.get_available_providers() if (runtime := onnx_runtime()) else []
    # Azure's sends the inputs to a web service.
    providers = {each.removesuffix("ExecutionProvider").lower(): each for each in available if "Azure" not in each}
    if name.lower() not in providers:
        raise InputError(f"runtime must be one of {', '.join(['auto', 'torch', *providers])} here, not {name!r}")
    return providers[name.lower()]


class Compiled:
    """A module with fixed weights, as a function of arrays."""

    def __init__(self, graph: bytes, weights: Mapping[str, Tensor], provider: str) -> None:
        import onnx

        model = onnx.load_model_from_string(graph)
        free = [each for each in model.graph.input if each.name not in weights]
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(weights[each.name].detach().cpu().numpy(), each.name)
            for each in model.graph.input
            if each.name in weights
        )
        del model.graph.input[len(free) :]
        self._dimensions = {each.name: [axis.dim_param for axis in each.type.tensor_type.shape.dim] for each in free}
        self._content, self._provider = model.SerializeToString(), provider
        self._sessions: dict[tuple, Any] = {}

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        session = self.session(tuple(each.shape for each in inputs), torch.get_num_threads())
        return session.run(None, dict(zip(self._dimensions, inputs, strict=True)))

    def session(self, shapes: tuple[tuple[int, ...], ...], threads: int) -> Any:
        if (shapes, threads) not in self._sessions:
            runtime: Any = onnx_runtime()
            options = runtime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = threads, 3
            options.add_session_config_entry("session.force_spinning_stop", "1")  # the cores have other work next
            for names, shape in zip(self._dimensions.values(), shapes, strict=True):
                for name, size in zip(names, shape, strict=True):
                    if name:
                        options.add_free_dimension_override_by_name(name, size)
            engines = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache_folder("compiled"))}
            providers = [(self._provider, engines if "Tensorrt" in self._provider else {})]
            self._sessions = dict(list(self._sessions.items())[1 - _MAX_SESSIONS :])
            self._sessions[shapes, threads] = runtime.InferenceSession(self._content, options, providers)
        return self._sessions[shapes, threads]


def exported(module: nn.Module, key: str, examples: Callable[[], Sequence[tuple[Tensor, Sequence[int]]]]) -> bytes:
    """The module's graph, with its weights as the last inputs. Each example comes with the axes that may change.

    `key` must change with the architecture.
    """
    if key not in _graphs:
        inputs, graph = {f"input_{number}": each for number, each in enumerate(examples())}, io.BytesIO()
        # The tracing exporter is deprecated, but takes half a second where its successor takes 25.
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module.eval(),
                tuple(example for example, _ in inputs.values()),
                graph,  # type: ignore[arg-type]
                input_names=list(inputs),
                dynamic_axes={name: {axis: f"{name}_{axis}" for axis in axes} for name, (_, axes) in inputs.items()},
                dynamo=False,
                export_params=False,
                do_constant_folding=False,
                keep_initializers_as_inputs=True,
            )
        _graphs[key] = graph.getvalue()
    return _graphs[key]
