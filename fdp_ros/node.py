"""The `future_depth` lifecycle node."""

import gc
import threading
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_msgs.msg import Header
from std_srvs.srv import SetBool, Trigger

from fdp_core.drives.mask_files import read_mask
from fdp_core.errors import InputError, first_line
from fdp_core.evaluation.self_test import compare_with_cpu
from fdp_core.geometry.camera import Camera
from fdp_core.rig import Rig
from fdp_ros.camera_feed import input_topic, is_rectified
from fdp_ros.inputs import Inputs
from fdp_ros.outputs import Outputs
from fdp_ros.parameters import DeclaredParameters, NodeParameters, OwnParameters
from fdp_ros.running import Spinner, ros_program
from fdp_ros.status import Status
from fdp_ros.warm_up import stand_in_camera, warm_up
from fdp_ros.worker import Worker


class FutureDepthNode(LifecycleNode):
    """Configuring loads the model and advertises the outputs. Activating subscribes, and starts the worker."""

    def __init__(self, **node_options: Any) -> None:
        super().__init__("future_depth", **node_options)
        self._declared = DeclaredParameters(self, NodeParameters)
        self.settings = self._declared.read()
        self._status = Status(self.get_logger())
        self._failure, self._starting = "", False
        self._lock = threading.Lock()
        self._cameras: dict[str, tuple[OwnParameters, Camera | None]] = {}
        self._configured: tuple[Rig, Outputs] | None = None
        self._active: tuple[Inputs, Worker] | None = None
        self.add_on_set_parameters_callback(self._on_parameters)
        (change_state,) = (service for service in self.services if service.srv_type is ChangeState)
        change_state.callback = partial(self._on_change_state, change_state.callback)
        self.create_service(Trigger, "~/reset", self._on_reset)
        self.create_service(SetBool, "~/set_adaptation", self._on_set_adaptation)
        self.create_service(Trigger, "~/save_model", self._on_save_model)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # On the steady clock: a simulated one that stops must not silence the diagnostics.
        self.create_timer(0.5, self._publish_diagnostics, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def start(self) -> None:
        """Configures and activates, as a lifecycle manager would."""
        self._starting = True
        try:
            for transition in (self.trigger_configure, self.trigger_activate):
                if transition() != TransitionCallbackReturn.SUCCESS:
                    raise InputError(self._failure)
        finally:
            self._starting = False

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._release)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._attempt(self._release)

    def destroy_node(self) -> None:
        self._release()
        super().destroy_node()
        # rclpy leaves this to the garbage collector, and a DDS participant that it keeps alive crashes the exit.
        self._state_machine.destroy_when_not_in_use()

    def _on_change_state(
        self, change: Callable[..., ChangeState.Response], request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        """Refuses a transition that this state does not have. rclpy would raise, and end the process."""
        wanted, machine = request.transition.label or request.transition.id, self._state_machine
        available = {number: label for number, label, *_ in machine.available_transitions}
        if wanted in available or wanted in available.values():
            return change(request, response)
        self.get_logger().warning(
            f"refused the transition {wanted!r}: the node is {machine.current_state[1]}, "
            f"and can take {', '.join(available.values()) or 'none'}"
        )
        return response

    def _attempt(self, transition: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            transition()
        except Exception as error:  # rclpy would swallow the cause
            self._failure = (
                str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {first_line(error)}"
            )
            if not self._starting:  # otherwise `start` raises it
                self.get_logger().error(self._failure)
            return TransitionCallbackReturn.FAILURE
        self._failure = ""
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        settings = self.settings = self._declared.read()
        self._cameras = {name: self._read_camera(name) for name in settings.cameras or ("",)}
        masks = {name: read_mask(own.mask) for name, (own, _) in self._cameras.items() if own.mask}
        cameras = {
            name: (camera or (stand_in_camera(masks[name].shape) if name in masks else stand_in_camera()), None)
            for name, (_, camera) in self._cameras.items()
        }
        rig = Rig(
            cameras,
            masks=masks,
            horizons=settings.horizons or None,
            model=settings.model or None,
            device=settings.device,
            runtime=settings.runtime,
            adapt="on" if settings.adapt_gradients else "scale",
            realtime=True,
            camera_height=settings.camera_height or None,
            vehicle=settings.vehicle,
        )
        if rig.device.type == "cuda" or settings.runtime not in ("auto", "torch", "cpu"):
            compare_with_cpu(settings.model or None, str(rig.device), settings.runtime).require_agreement()
        for forecaster in rig.forecasters.values():
            forecaster.adapter.enabled = settings.adapt
            warm_up(forecaster)
        self._configured = rig, Outputs(self, rig.horizons, rig.outputs, list(cameras))
        taken = ", ".join(
            f"{self.resolve_topic_name(input_topic(name, 'image'))} as "
            f"{'rectified' if is_rectified(self, name, settings) else 'raw'}"
            for name in cameras
        )
        self.get_logger().info(
            f"forecasting {list(rig.horizons)} s ahead on {rig.device} in {forecaster.runtime}; taking {taken}"
        )

    def _read_camera(self, name: str) -> tuple[OwnParameters, Camera | None]:
        own: OwnParameters = self.settings
        if name:
            if shared := [key for key in OwnParameters.model_fields if getattr(own, key)]:
                raise InputError(f"with several cameras, each has its own {shared[0]}: set {name}.{shared[0]}")
            own = DeclaredParameters(self, OwnParameters, f"{name}.").read()
        rectified = is_rectified(self, name, self.settings)
        return own, Camera.from_yaml(own.calibration_file, rectified) if own.calibration_file else None

    def _activate(self) -> None:
        assert self._configured is not None
        rig, outputs = self._configured
        inputs = Inputs(self, self.settings, self._cameras, self._status)
        self._active = inputs, Worker(rig, self._lock, inputs, outputs, self._status, self.get_clock())

    def _deactivate(self) -> None:
        if self._active is not None:
            (inputs, worker), self._active = self._active, None
            inputs.close()
            worker.join()

    def _release(self) -> None:
        self._deactivate()
        if self._configured is not None:
            (rig, outputs), self._configured = self._configured, None
            rig.close()
            outputs.close()

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            settings = self._declared.read(changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._configured is not None:
            fixed = [name for name, value in settings if name != "adapt" and value != getattr(self.settings, name)]
            if fixed := fixed + [each.name for each in changes if each.name.partition(".")[0] in self._cameras]:
                return SetParametersResult(successful=False, reason=f"{fixed[0]} can change only while unconfigured")
            with self._lock:
                for forecaster in self._configured[0].forecasters.values():
                    forecaster.adapter.enabled = settings.adapt
        return SetParametersResult(successful=True)

    def _on_reset(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.message = "the node is not configured"
        if self._configured is not None:
            with self._lock:
                self._configured[0].reset()
            response.success, response.message = True, "a new drive starts, from the model's own weights"
        return response

    def _on_set_adaptation(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        result = self.set_parameters([Parameter("adapt", value=request.data)])[0]
        response.success = result.successful
        response.message = result.reason or f"adaptation is {'on' if request.data else 'off'}"
        return response

    def _on_save_model(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.message = "the node is not configured"
        if self._configured is not None:
            folder, now = Path(self.settings.save_folder).expanduser(), f"{datetime.now():%Y%m%d-%H%M%S-%f}"
            try:
                paths = []
                for name, forecaster in self._configured[0].forecasters.items():
                    paths.append(folder / f"{name or 'adapted'}-{now}.safetensors")
                    forecaster.save_model(paths[-1])  # without the lock, so that forecasts go on meanwhile
                response.success, response.message = True, "\n".join(map(str, paths))
            except (InputError, OSError) as error:
                response.message = f"the model was not saved: {error}"
                self._status.fault("saving", response.message)
        return response

    def _publish_diagnostics(self) -> None:
        name = self.get_fully_qualified_name().lstrip("/")
        if self._active is None or self._configured is None:
            state = "unconfigured" if self._configured is None else "inactive"
            level = DiagnosticStatus.ERROR if self._failure else DiagnosticStatus.WARN
            report = DiagnosticStatus(level=level, name=name, message=self._failure or f"the node is {state}")
        else:
            (rig, _), (inputs, worker) = self._configured, self._active
            inputs.explain_silence()
            details = {"device": str(rig.device), "odometry": worker.motion_source, "plan": worker.plan_source}
            for camera, forecaster in rig.forecasters.items():
                key, adapter = f"{camera}.adaptation".lstrip("."), forecaster.adapter
                details |= {key: adapter.state, f"{key}_steps": str(adapter.steps)}
            report = self._status.report(name, details)
        self._diagnostics.publish(
            DiagnosticArray(header=Header(stamp=self.get_clock().now().to_msg()), status=[report])
        )


def main() -> None:
    with ros_program("future_depth"):
        node = FutureDepthNode()
        with Spinner(node) as spinner:
            if node.settings.autostart:
                node.start()
            gc.freeze()  # or a full collection would walk all of torch's objects, for longer than a frame lasts
            try:
                while True:
                    spinner.spin_once()  # the diagnostics' timer wakes it
            finally:
                gc.unfreeze()  # or the exit could not free them, and triton would list its own as leaked


if __name__ == "__main__":
    main()
