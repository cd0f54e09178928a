# The paper's network, for t+1. For t+3, add `--set network.horizon_s=0.3`. docs/paper.md explains every key.
network:
  architecture: conv3d
  encoder: vgg19.tv_in1k
  widths: [256, 256, 128, 64, 32]
  size: [512, 256]
  max_depth_m: 80
  horizon_s: 0.1

epochs: 25
batch_size: 8
learning_rate: 1.0e-4
halve_at_epochs: [15, 20]
ssim_weight: 0.1
reconstruction_weight: 0.001

adaptation: {steps: 5, learning_rate: 2.5e-5}
meta: {epochs: 1, batch_size: 5, learning_rate: 2.5e-5, second_order: true}
