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
