"""Rendered streets, with exact depth and poses."""

from fdp_core.drives.synthetic.drive import DEFAULT_CAMERA, SyntheticDrive

__all__ = ["DEFAULT_CAMERA", "SyntheticDrive"]
