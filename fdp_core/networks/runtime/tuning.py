"""Making a frozen network quicker without changing what it computes."""

from itertools import pairwise

import torch
from timm.layers import BatchNormAct2d, ConvNormAct
from timm.models._efficientnet_blocks import ConvBnAct
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from fdp_core.networks.runtime.devices import fastest_dtype

_IN_ORDER = (nn.Sequential, ConvNormAct, ConvBnAct)  # blocks that call their children one after the other
_MAX_SIZES = 8  # of pictures, whose packed weights are kept: a rig's cameras take turns


def fold_batch_norms(encoder: nn.Module) -> None:
    """In those blocks of timm where a norm is known to follow its convolution directly."""
    for block in list(encoder.modules()):
        if isinstance(block, ConvNormAct | ConvBnAct):
            conv_name, norm_name = "conv", "bn" if isinstance(block, ConvNormAct) else "bn1"
        elif block is encoder and hasattr(block, "conv_stem"):
            conv_name, norm_name = "conv_stem", "bn1"
        else:
            continue
        conv, norm = getattr(block, conv_name), getattr(block, norm_name, None)
        if type(conv) is nn.Conv2d and (type(norm) is BatchNormAct2d or type(norm) is nn.BatchNorm2d):
            setattr(block, conv_name, fuse_conv_bn_eval(conv, norm))
            setattr(block, norm_name, getattr(norm, "act", nn.Identity()))


class _PackedConv2d(nn.Conv2d):
    """oneDNN wants weights in a layout of its own, and a plain convolution converts them again for every frame.

    torch has no public call for this. It saves a fifth of the default network's time.
    """

    activation = "none"
    packed: dict[tuple, tuple]  # the best layout depends on the image's size and the number of threads

    def __getstate__(self) -> dict:
        return super().__getstate__() | {"packed": {}}  # oneDNN's tensors cannot be copied

    def forward(self, image: Tensor) -> Tensor:
        if (case := (image.shape, torch.get_num_threads())) not in self.packed:
            shape = self.padding, self.stride, self.dilation, self.groups
            weight = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *shape, image.shape)
            self.packed = dict(list(self.packed.items())[1 - _MAX_SIZES :])
            self.packed[case] = weight, self.bias, *shape, self.activation, [], ""
        return torch.ops.mkldnn._convolution_pointwise.default(image.to(self.weight.dtype), *self.packed[case])


def pack_convolutions(network: nn.Module) -> None:
    """For a network on an x86 CPU; elsewhere torch chooses other kernels. Call it again after changing the weights."""
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    weight = next(network.parameters())
    if not on_x86 or not weight.is_cpu or weight.dtype not in (torch.float32, fastest_dtype(weight.device)):
        return
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.padding_mode == "zeros" and not isinstance(layer.padding, str):
            layer.__class__ = _PackedConv2d
        if isinstance(layer, _PackedConv2d):
            layer.packed = {}
    for block in [block for block in network.modules() if type(block) in _IN_ORDER]:
        for (_, conv), (name, following) in pairwise(list(block.named_children())):
            if isinstance(conv, _PackedConv2d) and type(following) is nn.ReLU:
                conv.activation = "relu"
                setattr(block, name, nn.Identity())
