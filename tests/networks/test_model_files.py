import pytest
import safetensors.torch
import torch

from fdp_core import InputError
from fdp_core.networks import model_files
from fdp_core.networks.model_files import DEFAULT_MODEL, load_model, save_model


def test_the_shipped_model_is_small_and_survives_saving(model, tmp_path):
    assert DEFAULT_MODEL.stat().st_size < 15e6
    save_model(model, tmp_path / "model")
    again = load_model(tmp_path / "model")
    assert (again.network.settings, again.adaptation, again.licence) == (
        model.network.settings,
        model.adaptation,
        "CC-BY-NC-SA-4.0",
    )
    torch.testing.assert_close(again.network.state_dict(), model.network.state_dict(), rtol=0, atol=0)


def test_damaged_foreign_and_newer_files_are_refused(model, tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes(DEFAULT_MODEL.read_bytes()[:500_000])
    safetensors.torch.save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    with monkeypatch.context() as patch:
        patch.setattr(model_files, "FORMAT_VERSION", 99)
        save_model(model, tmp_path / "newer")
    for name, cause in [("cut", "damaged"), ("foreign", "not an fdp model"), ("newer", "format 99")]:
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path / name)
