# The supplement's network, for t+1. What is left out is as in paper-3dcnn.yaml.
network:
  architecture: convlstm
  encoder: vgg19.tv_in1k
  widths: [256, 128, 64, 32]  # the cell works at half the input's size

meta: {epochs: 1}
