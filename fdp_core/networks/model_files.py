"""Model files: one safetensors file with the weights, the architecture, the preprocessing and the adaptation."""

import json
from collections.abc import Mapping
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from fdp_core.errors import InputError, first_line
from fdp_core.files import write_atomically
from fdp_core.networks.default.settings import AdaptationSettings, DefaultSettings
from fdp_core.networks.factory import build_network, is_default
from fdp_core.networks.hub import HubNetwork
from fdp_core.networks.paper.settings import ClipSettings, FirstClipSettings
from fdp_core.networks.protocol import Adapted, Model

FORMAT_VERSION = 1
_HUB = "hf:"
_UNCHANGED = Adapted()
DEFAULT_MODEL = Path(__file__).parents[1] / "models" / "default.safetensors"


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], header: Mapping[str, object]) -> None:
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **header})
    write_atomically(path, safetensors.torch.save(stored, {"fdp": text}))


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict]:
    if not path.is_file():
        raise InputError(f"{kind} file {path} {'is a folder' if path.is_dir() else 'does not exist'}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("fdp", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (safetensors.SafetensorError, json.JSONDecodeError, OSError) as error:
        raise InputError(f"{path} is damaged, or not a safetensors file: {first_line(error)}") from None
    if not isinstance(header, dict) or header.get("kind") != kind:
        raise InputError(f"{path} is not an fdp {kind} file")
    if header.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {header.get('format_version')}, and this fdp reads {FORMAT_VERSION}: upgrade fdp"
        )
    return tensors, header


def save_model(model: Model, path: Path, adapted: Adapted = _UNCHANGED) -> None:
    settings, weights = model.network.adapted_weights(adapted)
    header = {"network": settings.model_dump(), "adaptation": model.adaptation.model_dump(), "licence": model.licence}
    write_tensors(path, "model", weights, header)


def load_model(path: str | Path | None = None) -> Model:
    """The model in that file, or the shipped one; or a metric depth model of transformers, in a folder or `hf:NAME`."""
    path = Path(path or DEFAULT_MODEL)
    if str(path).startswith(_HUB) or (path / "config.json").is_file():
        return Model(HubNetwork(str(path).removeprefix(_HUB)), AdaptationSettings())
    return load_own_model(path)


def load_own_model(path: Path) -> Model:
    """One of our architectures, which can be trained."""
    tensors, header = read_tensors(path, "model")
    default = is_default(header.get("network"))
    settings = (DefaultSettings if default else ClipSettings).parse(header.get("network"), str(path))
    adaptation = (AdaptationSettings if default else FirstClipSettings).parse(header.get("adaptation"), str(path))
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are not finite")
    network = build_network(settings).eval()
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"the weights in {path} do not fit the architecture that it declares") from None
    return Model(network, adaptation, header.get("licence", ""))
