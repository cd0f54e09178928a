"""`fdp export`."""

from dataclasses import dataclass
from pathlib import Path

from fdp_core.drives.synthetic import DEFAULT_CAMERA
from fdp_core.files import replacing, require_new, write_new
from fdp_core.geometry.camera import Camera


@dataclass(frozen=True, kw_only=True)
class Export:
    """Write a model's network as ONNX, for TensorRT and the like, and check it in ONNX Runtime."""

    out: Path
    """A new file, such as fdp.onnx. The view that its images must have goes beside it, as fdp.yaml."""
    calibration_file: Path | None = None
    """Your camera's ROS calibration YAML: metres depend on it. By default the synthetic drive's."""
    model: Path | None = None
    """A model file, instead of the shipped one."""

    def run(self) -> None:
        camera = Camera.from_yaml(self.calibration_file) if self.calibration_file else DEFAULT_CAMERA
        view_file = self.out.with_name(f"{self.out.name.removesuffix('.onnx')}.yaml")
        require_new(self.out, view_file)

        from fdp_core.networks.model_files import load_model
        from fdp_core.outputs.onnx_graph import export_onnx

        content, view, difference = export_onnx(load_model(self.model), camera)
        with replacing(view_file) as partial:  # both or neither
            view.to_yaml(partial)
            write_new(self.out, content)
        print(
            f"Wrote {self.out}, for {view.width}x{view.height} images of the view in {view_file}, from "
            f"{self.calibration_file or 'the synthetic camera: give --calibration-file for yours'}.\n"
            f"In ONNX Runtime it is within {difference:.4%} of the forecaster."
        )
