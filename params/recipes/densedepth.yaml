# A baseline of the paper: the present depth, by a U-Net. Its schedule is that of paper-3dcnn.yaml.
network:
  architecture: densedepth
  encoder: densenet169.tv_in1k
  encoder_stride: 32
  widths: [832, 416, 208, 104, 52]
  horizon_s: 0
  auxiliary: false
