# An obstacle layer for Nav2's local costmap, from fdp's scans. Merge it into your Nav2 parameters.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [future_depth, inflation_layer]
      track_unknown_space: true  # or what no camera sees would start as free
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
      future_depth:
        plugin: nav2_costmap_2d::ObstacleLayer
        # fdp has already chosen by height. Nav2 compares with z in odom, which changes on any hill.
        min_obstacle_height: -1000.0
        max_obstacle_height: 1000.0
        observation_sources: now soon
        now:
          topic: /future_depth/in_0ms/scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true  # +Inf is seen to be clear. NaN is unknown, and clears nothing
          obstacle_max_range: 25.0  # under the scan's 30 m, which is where Nav2 puts +Inf
          raytrace_max_range: 30.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          expected_update_rate: 0.5  # seconds; after a longer silence the costmap is not current
        soon:
          topic: /future_depth/in_1000ms/scan
          data_type: LaserScan
          marking: true
          clearing: false
          obstacle_max_range: 25.0
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
