import numpy as np
import pytest
from PIL import Image

from fdp_core import InputError
from fdp_core.drives.streets import find_street_folders, read_boxes, write_boxes
from fdp_core.geometry.boxes import CYCLIST, VEHICLE, Boxes

CLEAN = "image,class,x0,y0,x1,y1\na.jpg,truck,1,2,30.5,40\na.jpg,trafficLight,1,2,3,4\nb.1.jpg,biker,5,6,7,18\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        "\ufeffMy labels\r\n\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("image,class", "Image, Class"),
    ],
)
def test_boxes_as_people_save_them(text, tmp_path, caplog):
    (path := tmp_path / "boxes.csv").write_text(text, newline="")
    found = {name: (own.edges.tolist(), own.kinds.tolist()) for name, own in read_boxes(path).items()}
    assert found == {"a": ([[1, 2, 30.5, 40]], [VEHICLE]), "b.1": ([[5, 6, 7, 18]], [CYCLIST])}
    assert "no road users: ['trafficLight']" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.jpg,car,1,2,3,4", "the columns"),
        (CLEAN + "c.jpg,car,9,2,3,4", "line 5"),
        (CLEAN.replace("30.5", "nan"), "line 2"),
    ],
)
def test_bad_boxes_are_named(text, cause, tmp_path):
    (path := tmp_path / "boxes.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_boxes(path)


@pytest.mark.parametrize("seed", range(3))
def test_written_boxes_read_back(seed, tmp_path):
    rng = np.random.default_rng(seed)
    corners = 50.0 * np.arange(12).reshape(6, 2)
    boxes = Boxes(
        np.hstack([corners, corners + rng.uniform(1, 40, (6, 2))]), rng.integers(3, size=6), np.linspace(1, 0.5, 6)
    )
    write_boxes(tmp_path / "boxes.csv", {"a, b": boxes})
    for read, written in zip(read_boxes(tmp_path / "boxes.csv")["a, b"], boxes, strict=True):
        assert read == pytest.approx(written, abs=0.051)


def test_a_folder_is_checked(tmp_path):
    with pytest.raises(InputError, match="holds no street folder"):
        find_street_folders(tmp_path)
    for name, level in (("images", 90), ("masks", 6)):
        (tmp_path / "town" / name).mkdir(parents=True)
        Image.new("L", (32, 24), level).save(tmp_path / "town" / name / "a.png")
    (folder,) = find_street_folders(tmp_path)
    assert folder.rgb(0).shape == (24, 32, 3)
    with pytest.raises(InputError, match="the numbers 0 to 5"):
        folder.mask(0)
    (tmp_path / "town" / "boxes.csv").write_text(CLEAN)
    with pytest.raises(InputError, match=r"names the picture 'b\.1'"):
        find_street_folders(tmp_path)
