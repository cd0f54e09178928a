"""People over 32 pixels that one picture confirms, and false ones: python benchmarks/people.py STREETS."""

import sys
from pathlib import Path

import numpy as np
import torch

from fdp_core import Camera
from fdp_core.drives.streets import find_street_folders
from fdp_core.geometry.boxes import VEHICLE, overlaps
from fdp_core.networks.inputs import Preprocessor
from fdp_core.networks.model_files import load_model
from fdp_core.perception.objects.settings import ObjectSettings

TALL_PX, MATCHED = 32, 0.5

network, settings = load_model(*sys.argv[2:]).network, ObjectSettings()
runtime = network.runtime(torch.device("cpu"), torch.float32)
for folder in find_street_folders(Path(sys.argv[1])):
    people = found = false = 0
    for index in range(len(folder)) if folder.boxes else ():
        height, width, _ = (rgb := folder.rgb(index)).shape
        camera = Camera(width, height, 0.85 * width, 0.85 * width, width / 2, height / 2)
        frame = Preprocessor(camera, network.settings.input_size)(rgb)
        ours, truth = runtime(frame).recognition.boxes, folder.labelled_boxes(index)
        ours = ours.where(
            (ours.kinds != VEHICLE) & (ours.scores >= settings.neutral_score + settings.confirmed_evidence)
        )
        ours = ours._replace(edges=ours.edges * np.tile([width / frame.view.width, height / frame.view.height], 2))
        truth = truth.where(truth.kinds != VEHICLE)
        matched, tall = overlaps(ours.edges, truth.edges) >= MATCHED, truth.sizes[:, 1] > TALL_PX
        people, found = people + tall.sum(), found + matched.any(0)[tall].sum()
        false += (~matched.any(1) & (ours.sizes[:, 1] > TALL_PX)).sum()
    if people:
        print(f"{folder.name}: {found} of {people} found ({found / people:.0%}), {false / len(folder):.2f} false each")
