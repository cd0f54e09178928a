"""The training loop."""

import hashlib
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from fdp_core.devices import choose_device, fastest_dtype
from fdp_core.drives.base import IndexedDrive
from fdp_core.errors import InputError
from fdp_core.files import require_unused
from fdp_core.networks.default import DefaultNetwork
from fdp_core.training.checkpoint import restore_checkpoint, save_checkpoint
from fdp_core.training.losses import depth_losses, reconstruction_loss
from fdp_core.training.parallax_labels import with_parallax_labels
from fdp_core.training.recipe import Recipe
from fdp_core.training.samples import Batch, Batches
from fdp_core.weights import Model, load_model, save_model


def train(
    recipe: Recipe,
    drives: list[IndexedDrive],
    out: Path,
    steps: int | None = None,
    pretrained: bool = True,
    device_name: str = "auto",
    init: Path | None = None,
) -> Path:
    """Trains to the recipe's end, or to `steps`, going on from a checkpoint in `out`. Returns the model file."""
    device = choose_device(device_name)
    checkpoint, model_file = out / "checkpoint.safetensors", out / "model.safetensors"
    if not (resuming := checkpoint.exists()):
        require_unused(out)
    torch.manual_seed(recipe.seed)
    network = DefaultNetwork(recipe.network, pretrained and not resuming and init is None)
    if init is not None:
        start = load_model(init).network
        if (start.settings.encoder, start.settings.widths) != (recipe.network.encoder, recipe.network.widths):
            raise InputError(f"{init} has another encoder or other widths than the recipe's network")
        network.load_state_dict(start.state_dict())
    if recipe.parallax_labels:
        if init is None:
            raise InputError("the recipe's parallax_labels need a trained model to start from: give --init")
        drives = with_parallax_labels(drives, network, device)
    batches = Batches(drives, recipe)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    rest = [parameter for name, parameter in network.named_parameters() if not name.startswith("encoder.")]
    peak_rates = (recipe.encoder_learning_rate, recipe.learning_rate)
    groups = [{"params": list(network.encoder.parameters())}, {"params": rest}]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    run: dict[str, object] = {
        "recipe": recipe.model_dump(mode="json"),
        "data": [[drive.name, len(drive)] for drive in drives],
        "starting weights": hashlib.sha256(init.read_bytes()).hexdigest() if init else pretrained,
    }
    first = restore_checkpoint(checkpoint, network, optimiser, run) if resuming else 0
    last = min(steps or recipe.steps, recipe.steps)
    out.mkdir(parents=True, exist_ok=True)

    # bfloat16 needs no loss scaling; a GPU without it trains in fp32.
    on_gpu = device.type == "cuda"
    half = torch.cuda.get_device_capability(device) >= (8, 0) if on_gpu else fastest_dtype(device) == torch.bfloat16
    loader = torch.utils.data.DataLoader(
        batches,
        None,
        sampler=range(first, last),
        num_workers=torch.get_num_threads() - 1 if on_gpu else 0,
        pin_memory=on_gpu,
    )
    progress = tqdm(loader, "training", last, initial=first, unit="step", mininterval=1)
    for step, batch in enumerate(progress, first + 1):
        for group, peak in zip(optimiser.param_groups, peak_rates, strict=True):
            group["lr"] = peak * _schedule(step / recipe.steps)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            losses = _losses(network, Batch(*(part.to(device, non_blocking=True) for part in batch)), recipe)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        if not torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0, foreach=True).isfinite():
            raise InputError(f"training diverged at step {step}: lower the recipe's learning rates")
        optimiser.step()
        progress.set_postfix({"log depth error": f"{losses['depth'].item():.3f}"}, refresh=False)
        if step % recipe.checkpoint_every == 0 or step == last:
            save_checkpoint(checkpoint, network, optimiser, step, run)
            save_model(Model(network, recipe.adaptation, recipe.licence), model_file)
    save_model(Model(network, recipe.adaptation, recipe.licence), model_file)
    return model_file


def _schedule(progress: float) -> float:
    """A short warm-up, a plateau, and a linear decay over the last 60%."""
    return min(progress / 0.02, 1.0, (1.005 - progress) / 0.6)


def _losses(network: DefaultNetwork, batch: Batch, recipe: Recipe) -> dict[str, Tensor]:
    normalised = network.normalise(batch.rgb)
    features = network.encoder(normalised)
    log_depth, log_error = network.decoder(features, batch.geometry)
    losses = depth_losses(log_depth, log_error, batch.depth_m, recipe.network.max_depth_m)
    losses["reconstruction"] = recipe.reconstruction_weight * reconstruction_loss(
        network.reconstruct(features), normalised
    )
    return losses
