import math

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from fdp_core import Camera
from fdp_core.cli import main
from fdp_core.geometry.boxes import CYCLIST, NO_BOXES, PEDESTRIAN, VEHICLE, Boxes
from fdp_core.networks.default.heads import HeadOutputs
from fdp_core.networks.model_files import DEFAULT_MODEL, load_model
from fdp_core.networks.recognition import Recognition
from fdp_core.training.road_users import detector
from fdp_core.training.road_users.cutouts import Cutout
from fdp_core.training.road_users.drawn import drawn_picture
from fdp_core.training.road_users.losses import held_depth_loss, held_heads_loss
from fdp_core.training.road_users.pasting import Collage
from fdp_core.training.road_users.pictures import Label, Picture
from fdp_core.training.road_users.samples import box_targets
from tests.conftest import ROOT


def test_a_network_that_meets_its_targets_gives_the_boxes_back():
    edges = np.array([[10.0, 8, 61, 40], [70.5, 12, 76, 31], [30, 10, 42, 50]])
    boxes = Boxes(edges, np.array([VEHICLE, PEDESTRIAN, CYCLIST]), np.ones(3))
    centres, owners = map(torch.from_numpy, box_targets(boxes, np.full((64, 96), Label.SCENERY, np.uint8)))
    y, x = torch.meshgrid(4 * torch.arange(16) + 2.0, 4 * torch.arange(24) + 2.0, indexing="ij")
    reach = (owners[..., :4] - torch.stack([x, y, x, y], -1)) * torch.tensor([-1, -1, 1, 1])
    outputs = HeadOutputs(
        centres.logit(1e-3)[None],
        reach.movedim(-1, 1)[None],
        20 * owners[None, 1:, ..., 4] - 10,
        torch.zeros(1, 5, 32, 48),
    )
    found = Recognition.unpacked(outputs.packed()[0].numpy()).boxes
    found = found.where(np.argsort(found.kinds))
    assert found.kinds.tolist() == [VEHICLE, PEDESTRIAN, CYCLIST]
    assert found.edges == pytest.approx(edges, abs=1e-3)
    assert (
        held_heads_loss(outputs._replace(reach=outputs.reach.abs()), outputs._replace(reach=outputs.reach.abs())) == 0
    )


def test_an_unsure_box_is_neither_taught_nor_taught_away():
    unsure = Boxes(np.array([[8.0, 8, 24, 24]]), np.array([VEHICLE]), np.array([0.5]))
    centres, owners = box_targets(unsure, np.full((32, 64), Label.SCENERY, np.uint8))
    assert (centres[0, 4, 4], centres[0, 4, 12], centres[1, 4, 4], owners.any()) == (-1, 0, 0, False)


def test_a_person_on_a_bike_is_one_cyclist():
    edges = np.array([[10.0, 0, 20, 30], [5, 15, 25, 40], [50, 0, 60, 30], [80, 15, 100, 40]])
    found = detector.with_riders(Boxes(edges, np.array([PEDESTRIAN, -1, PEDESTRIAN, -1]), np.ones(4)))
    assert (found.edges.tolist(), found.kinds.tolist()) == ([[5, 0, 25, 40], [50, 0, 60, 30]], [CYCLIST, PEDESTRIAN])


@pytest.mark.parametrize("seed", range(4))
def test_what_is_pasted_has_its_true_size_and_the_depth_of_its_foot(seed):
    camera, labels = Camera(416, 128, 240, 240, 207.5, 59.5), np.full((128, 416), Label.ROAD, np.uint8)
    collage = Collage(
        Picture(np.zeros((128, 416, 3), np.uint8), labels, NO_BOXES, camera, 1.5), np.random.default_rng(seed)
    )
    while not len(collage.boxes.edges):
        collage.fill(lambda: Cutout(np.full((40, 12, 4), 255, np.uint8), CYCLIST))
    _, top, _, bottom = collage.boxes.edges.T
    assert (bottom - top) / (bottom - 59.5) * 1.5 == pytest.approx(1.73, abs=0.35)
    feet = collage.foot[collage.labels == Label.PERSON]
    assert set((feet[feet >= 0] // 416).tolist()) <= set(bottom.astype(int).tolist())


def test_the_held_depth_by_hand():
    starting = torch.zeros(1, 2, 4, 4)
    starting[0, 0, 3, 1] = math.log(2)
    foot = torch.arange(64, dtype=torch.int32).view(1, 8, 8)[:, ::2, ::2].clone()
    foot[0, 0, 0], foot[0, 0, 3] = 7 * 8 + 2, -1  # a pasted pixel that stands at the nearer one, and an unknown one
    outputs = starting.clone()
    outputs[0, 0, 0, 3] = 5
    assert held_depth_loss(outputs, starting, foot).item() == pytest.approx(math.log(2) * (1 / 16 + 0.06 / 101))


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    """Tiny and random: they show that the stage runs, and nothing of what it learns."""
    folder = tmp_path_factory.mktemp("teachers")
    backbone = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {
        f"{side}_{name}": size
        for side in ("encoder", "decoder")
        for name, size in (("layers", 1), ("ffn_dim", 8), ("attention_heads", 2))
    }
    config = transformers.DetrConfig(backbone_config=backbone, d_model=16, num_queries=3, id2label={0: "car"}, **sizes)
    transformers.DetrForObjectDetection(config).save_pretrained(folder / "detector")
    transformers.DetrImageProcessor().save_pretrained(folder / "detector")
    vision = {"hidden_size": 16, "output_channels": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "mlp_dim": 16}
    config = transformers.SamConfig(
        vision_config=vision | {"image_size": 64, "num_pos_feats": 8, "global_attn_indexes": [0]},
        prompt_encoder_config={"hidden_size": 16, "image_size": 64},
        mask_decoder_config={"hidden_size": 16, "mlp_dim": 16, "num_attention_heads": 2},
    )
    transformers.SamModel(config).save_pretrained(folder / "segmenter")
    transformers.SamImageProcessor(size={"longest_edge": 64}, pad_size={"height": 64, "width": 64}).save_pretrained(
        folder / "segmenter"
    )
    return folder


def test_the_stage_runs_and_resumes(teachers, street_folder, tmp_path):
    (tmp_path / "town" / "images").mkdir(parents=True)
    Image.fromarray(drawn_picture(0).rgb).save(tmp_path / "town" / "images" / "a.jpg")
    (tmp_path / "town" / "boxes.csv").write_text("image,class,x0,y0,x1,y1\na.jpg,person,100,100,120,160\n")

    def train(out, steps):
        changes = [f"road_users.{name}={teachers / name}" for name in ("detector", "segmenter")]
        changes += ["batch_size=2", "road_users.every=12", "samples.crops=[[128,64]]", "samples.synthetic_frames=2"]
        places = {
            "--data": street_folder,
            "--streets": tmp_path / "town",
            "--out": tmp_path / out,
            "--init": DEFAULT_MODEL,
        }
        options = [str(part) for pair in places.items() for part in pair] + ["--stage", "road_users", "--device", "cpu"]
        main(["train", str(ROOT / "params/recipes/default.yaml"), *options, "--steps", str(steps), "--set", *changes])
        return load_model(tmp_path / out / "model.safetensors").network.state_dict()

    first = train("resumed", 1)
    resumed = train("resumed", 2)
    assert not torch.equal(first["heads.boxes.weight"], resumed["heads.boxes.weight"])
    torch.testing.assert_close(resumed, train("whole", 2), rtol=0, atol=0)
