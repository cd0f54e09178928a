# Nav2's collision monitor on fdp's scans. Merge it into your Nav2 parameters.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    # fdp falls silent on a fault, and the monitor then stops the vehicle.
    source_timeout: 0.5
    polygons: [approach]
    approach:
      type: polygon
      action_type: approach
      footprint_topic: /local_costmap/published_footprint
      time_before_collision: 1.5
      simulation_time_step: 0.05
      min_points: 1  # a bollard at 15 m is one ray
    # The monitor takes each point as standing. `soon` adds what is about to cross, and `now` keeps what may not leave.
    observation_sources: [now, soon]
    now:
      type: scan
      topic: /future_depth/in_0ms/scan
    soon:
      type: scan
      topic: /future_depth/in_1000ms/scan
