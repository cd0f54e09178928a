# The fourth stage of the shipped weights: briefly back on measured depth, whose edges are sharper than the teacher's.
# It needs --init.
licence: CC-BY-NC-SA-4.0  # follows from the starting weights and the training data
seed: 2
steps: 1200
batch_size: 8
learning_rate: 2.5e-4
encoder_learning_rate: 1.0e-4

samples:
  crops: [[416, 128], [416, 128], [416, 128], [352, 128], [320, 160], [256, 208]]
  focal_px: [160, 400]
  pitch_deg: 1.0
  synthetic_share: 0.06
  synthetic_frames: 100
