# The third stage of the shipped weights: on the dense labels of `fdp teach`. It needs --init.
licence: CC-BY-NC-SA-4.0  # follows from the starting weights and the training data
seed: 2
steps: 20000
batch_size: 8
learning_rate: 1.2e-3
encoder_learning_rate: 6.0e-4

samples:
  crops: [[416, 128], [416, 128], [416, 128], [352, 128], [320, 160], [256, 208]]
  focal_px: [160, 400]
  pitch_deg: 1.0
  synthetic_share: 0.06
