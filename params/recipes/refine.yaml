# The second stage of the shipped weights, and the recipe for fine-tuning on your own drives. It needs --init.
licence: CC-BY-NC-SA-4.0  # follows from the starting weights and the training data
seed: 1
steps: 16000
batch_size: 8
learning_rate: 1.2e-3
encoder_learning_rate: 6.0e-4
parallax_labels: true  # frames with poses and no depth map are labelled by triangulation

samples:
  crops: [[416, 128], [416, 128], [416, 128], [352, 128], [320, 160], [256, 208]]
  focal_px: [160, 400]
  pitch_deg: 1.5
  synthetic_share: 0.12
