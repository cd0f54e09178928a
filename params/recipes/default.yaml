# Makes the shipped weights. Each stage starts from the one before, and its keys win over the shared ones.
# docs/training.md explains every key.
licence: CC-BY-NC-SA-4.0  # follows from the training data: change it if you train on your own, without --init
batch_size: 8
learning_rate: 1.5e-3
encoder_learning_rate: 6.0e-4

network:
  encoder: mobilenetv4_conv_small.e2400_r224_in1k
  pixel_budget: 53248  # 416 x 128

stages:
  measured:  # on depth maps, and on synthetic streets
    steps: 3000
    samples:
      crops: [[416, 128], [416, 128], [352, 128], [320, 160], [256, 208]]
      focal_px: [160, 400]
      synthetic_share: 0.15

  parallax:  # also on frames that have poses alone. By itself, this stage fine-tunes on your own drives
    seed: 1
    steps: 16000
    learning_rate: 1.2e-3
    parallax_labels: true
    samples: &samples
      crops: [[416, 128], [416, 128], [416, 128], [352, 128], [320, 160], [256, 208]]
      focal_px: [160, 400]
      pitch_deg: 1.5
      synthetic_share: 0.12

  distil:  # on every frame, made dense by a teacher
    teach: {teacher: facebook/dinov2-base, every: 3, head_steps: 3000}
    seed: 2
    steps: 20000
    learning_rate: 1.2e-3
    samples: {<<: *samples, pitch_deg: 1.0, synthetic_share: 0.06}

  sharpen:  # briefly back on measured depth, whose edges are sharper than the teacher's
    seed: 2
    steps: 1200
    learning_rate: 2.5e-4
    encoder_learning_rate: 1.0e-4
    samples: {<<: *samples, pitch_deg: 1.0, synthetic_share: 0.06, synthetic_frames: 100}

  finish:  # meta-training, then the refiner. Both need sequences with poses, and no depth maps
    seed: 3
    steps: 0
    checkpoint_every: 50
    network: {refiner_width: 16}
    meta: {steps: 200}
    refiner: {steps: 4000}

  road_users:  # the heads, on --streets too. The depth is held to what it was
    seed: 4
    steps: 0
    batch_size: 16
    network: {heads_width: 32}
    road_users: {steps: 10000}
    samples:
      crops: [[416, 128], [320, 160], [256, 208]]
      focal_px: [160, 400]
      pitch_deg: 1.0
      bonnet_share: 0.1
      synthetic_share: 0.1
      synthetic_frames: 200
