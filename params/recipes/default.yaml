# The first stage of the shipped weights. docs/training.md explains every key.
licence: CC-BY-NC-SA-4.0  # follows from the training data: change it if you train on your own
steps: 3000
batch_size: 8
learning_rate: 1.5e-3
encoder_learning_rate: 6.0e-4

network:
  encoder: mobilenetv4_conv_small.e2400_r224_in1k
  pixel_budget: 53248  # 416 x 128

samples:
  crops: [[416, 128], [416, 128], [352, 128], [320, 160], [256, 208]]
  focal_px: [160, 400]
  synthetic_share: 0.15
