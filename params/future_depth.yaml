# The node's parameters, at their defaults. Launch arguments of the same names win over this file.
/**/future_depth:
  ros__parameters:
    # Seconds ahead, 0 to 2. Each gets topics such as ~/in_300ms/depth. ROS needs a decimal point in every one.
    # Unset: the model's own, which are these for the shipped one.
    # horizons: [0.0, 0.1, 0.3, 1.0]
    # A model file. Empty: the shipped one.
    model: ""
    # auto, cpu, cuda or cuda:N.
    device: auto
    # What runs the network: torch, or a provider of ONNX Runtime, such as tensorrt. auto: that on a CPU, and torch on CUDA.
    runtime: auto
    # Adapt to the drive, without labels. The one parameter that may change while the node is configured.
    adapt: true
    # false adapts the scale and the horizon alone, which a small device can afford.
    adapt_gradients: true
    # Metres above the road. Gives adaptation its scale where there is no odometry. 0: unknown.
    camera_height: 0.0
    # A picture of the camera's size or proportions, black where it shows no world, such as on a mirror. Empty: none.
    mask: ""
    # Where the service ~/save_model writes.
    save_folder: ~/.ros/fdp

    # The vehicle's box in metres, for checking the plan. It passes under and over what lies outside these heights.
    vehicle_width: 1.8
    vehicle_length: 4.5
    vehicle_height: 1.9
    lowest_obstacle: 0.2
    # x of its front in the base frame, or ahead of a camera that has no mount. Unset: 1.7 m ahead of the camera.
    # vehicle_front: 3.6
    # Seconds after its stamp at which a plan is dropped.
    plan_timeout: 1.5

    # Several cameras, on topics such as front/image. Each has its own mask, calibration_file and camera_mount.
    # cameras: [front, left]
    # left:
    #   camera_mount: [1.0, 0.9, 1.4, 0.0, 0.0, 1.571]

    # A ROS calibration YAML, for a camera that publishes no camera_info.
    calibration_file: ""
    # true if the images are undistorted already. auto: if the image topic has `rect` in its name.
    rectified: auto
    # Where /tf_static lacks the camera: x, y, z, roll, pitch, yaw in the odometry's child frame, in metres and
    # radians. With all angles zero the camera looks straight ahead; a positive pitch looks down.
    # camera_mount: [1.5, 0.0, 1.6, 0.0, 0.0, 0.0]
    # The fixed frame, when odometry comes from /tf alone.
    odom_frame: odom

    # raw, compressed, or auto: compressed images unless raw ones arrive.
    image_transport: auto
    # best_effort hears any camera. reliable hears only a reliable one, and loses fewer large images.
    input_reliability: best_effort
    # false leaves configuring and activating to a lifecycle manager. Nav2's needs `bond_timeout: 0.0`.
    autostart: true
