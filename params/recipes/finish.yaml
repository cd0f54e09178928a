# The last stages of the shipped weights: meta-training, then the forecast's learned stage. It needs --init, and
# sequences with poses. It needs no depth maps.
licence: CC-BY-NC-SA-4.0  # follows from the starting weights and the training data
seed: 3
steps: 0
checkpoint_every: 50

network:
  refiner_width: 16

meta:
  steps: 200

refiner:
  steps: 4000
