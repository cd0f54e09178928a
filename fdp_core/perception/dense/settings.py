"""The tuned numbers of dense parallax. Pixels are the scene's, and errors are in log depth."""

from pydantic import PositiveFloat, PositiveInt

from fdp_core.settings import Settings, Share


class DenseSettings(Settings):
    baseline_m: PositiveFloat = 1.2  # at least. Up to 4 m far things gain, and near ones lose as much
    min_baseline_m: PositiveFloat = 0.2
    every_s: PositiveFloat = 0.08  # a faster camera's frames overlap too much to add anything

    patch_px: PositiveInt = 8  # of the flow's pictures, which are 1.5 times the scene's size
    stride_px: PositiveInt = 6
    iterations: PositiveInt = 6

    # The variance of a match along its epipolar line.
    floor_px: PositiveFloat = 0.1
    noise_levels: PositiveFloat = 2.0  # added to the mismatch that is left
    mismatch_gain: PositiveFloat = 0.075  # on that, over the texture along the line
    off_line_gain: PositiveFloat = 2.0  # on its distance from the line: it moves, or is mismatched
    slant_gain: PositiveFloat = 0.1  # px: an edge at a slant turns an error of the pose into one of depth

    floor_error: PositiveFloat = 0.08  # of one pixel: its neighbours share its errors
    outlier_error: PositiveFloat = 0.4  # from the depth so far; a correction this large counts a third
    carried: Share = 0.5  # of the weight, from one measurement to the next
    kept_s: PositiveFloat = 10.0  # while the vehicle stands
    spread_px: tuple[PositiveInt, ...] = (1, 2, 3)  # steps by which a correction reaches its neighbours
    edge_error: PositiveFloat = 0.2  # between two of those, which it does not cross
    prior_weight: PositiveFloat = 0.05  # of the depth so far, for an expected error of 1
    sure_error: PositiveFloat = 0.035  # a depth that is surer than this has little to gain from the flow's noise
