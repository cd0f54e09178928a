import numpy as np
import pytest

from fdp_core import Forecaster, InputError
from tests.hub_models import depth_anything


def test_a_metric_model_is_forecast_from(metric, street, tmp_path):
    forecaster, pose = Forecaster(street.camera, (0, 1), metric), np.eye(4)
    assert forecaster.step(street.frame(0).rgb, 0, pose).depth[0] == pytest.approx(12, rel=0.01)
    pose[2, 3] = 0.1
    forecast = forecaster.step(street.frame(0).rgb[:, ::-1], 0.1, pose)
    assert np.median(forecast.depth[1]) == pytest.approx(11, rel=0.02)
    with pytest.raises(InputError, match="cannot be saved"):
        forecaster.save_model(tmp_path / "model.safetensors")


def test_a_relative_model_and_a_broken_folder_are_refused(street, tmp_path):
    with pytest.raises(InputError, match="relative depth"):
        Forecaster(street.camera, model=depth_anything(tmp_path, "relative"))
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(InputError, match="cannot load"):
        Forecaster(street.camera, model=tmp_path)
