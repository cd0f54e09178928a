from types import SimpleNamespace

import cv2
import pytest

from fdp_core import Camera
from fdp_core.geometry.camera import Lens
from fdp_core.geometry.resampling import Resampler
from fdp_core.messages.images import decode_for


@pytest.mark.parametrize("lens", [None, Lens((1500, 0, 950, 0, 1500, 530, 0, 0, 1), "plumb_bob", (-0.2, 0.05, 0, 0))])
def test_a_jpeg_decoded_small_gives_the_same_view(street, lens):
    camera, rgb = Camera(1920, 1080, 1400, 1400, 960, 540, lens), cv2.resize(street.frame(0).rgb, (1920, 1080))
    small, binned = decode_for(
        SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", rgb[..., ::-1])[1]), camera, 304
    )
    assert small.shape == (270, 480, 3)
    direct, reduced = Resampler(camera, 304, 176), Resampler(binned, 304, 176)
    assert reduced.view.matrix == pytest.approx(direct.view.matrix)
    assert cv2.absdiff(reduced(small), direct(rgb)).mean() < 1.5
    for other in (cv2.imencode(".png", rgb)[1], cv2.imencode(".jpg", small)[1]):
        assert decode_for(SimpleNamespace(format="", data=other), camera, 304)[1] == camera
