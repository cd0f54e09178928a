# A baseline of the paper: the present depth, by ordinal regression. Its schedule is that of paper-3dcnn.yaml.
network:
  architecture: dorn
  encoder: resnet101.tv_in1k
  widths: [256, 128]
  horizon_s: 0
  auxiliary: false
