"""Model files: one safetensors file with the weights, the architecture, the preprocessing and the adaptation."""

import json
from dataclasses import dataclass
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from fdp_core.adaptation.settings import AdaptationSettings, FirstClipSettings
from fdp_core.errors import InputError, first_line
from fdp_core.files import require_new, write_atomically
from fdp_core.networks import Network, build_network, is_default, parse_network
from fdp_core.networks.hub import HubNetwork

FORMAT_VERSION = 1
_HUB = "hf:"
DEFAULT_MODEL = Path(__file__).parent / "models" / "default.safetensors"


@dataclass(frozen=True)
class Model:
    network: Network
    adaptation: AdaptationSettings | FirstClipSettings
    licence: str = ""


def write_tensors(path: Path, kind: str, tensors: dict[str, Tensor], header: dict[str, object]) -> None:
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


def save_model(model: Model, path: Path) -> None:
    header: dict[str, object] = {
        "network": model.network.settings.model_dump(),
        "adaptation": model.adaptation.model_dump(),
        "licence": model.licence,
    }
    write_tensors(path, "model", model.network.state_dict(), header)


def save_new_model(model: Model, path: Path) -> None:
    if isinstance(model.network, HubNetwork):
        raise InputError("a model of transformers cannot be saved as an fdp model file")
    require_new(path)
    save_model(model, path)


def load_model(path: str | Path | None = None) -> Model:
    """The model in that file, or the shipped one; or a metric depth model of transformers, in a folder or `hf:NAME`."""
    path = Path(path or DEFAULT_MODEL)
    if str(path).startswith(_HUB) or (path / "config.json").is_file():
        return Model(HubNetwork(str(path).removeprefix(_HUB)), AdaptationSettings())
    tensors, header = read_tensors(path, "model")
    settings = parse_network(header.get("network"), str(path))
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise InputError(f"{path} holds weights that are not finite")
    network = build_network(settings).eval()
    try:
        network.load_state_dict(tensors)
    except RuntimeError:
        raise InputError(f"the weights in {path} do not fit the architecture that it declares") from None
    adaptation = AdaptationSettings if is_default(header["network"]) else FirstClipSettings
    return Model(network, adaptation.parse(header.get("adaptation"), str(path)), header.get("licence", ""))
