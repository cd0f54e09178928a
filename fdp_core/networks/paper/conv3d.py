"""The paper's network: a 2D encoder for each frame, one 3D convolution across them, and two U-Net decoders."""

from torch import Tensor, nn

from fdp_core.networks.paper.clip import ClipNetwork, DecodingBranch, DepthHead, Head
from fdp_core.networks.paper.settings import ClipSettings

_DEPTH_SCALES = 3


class Conv3dNetwork(ClipNetwork):
    def __init__(self, settings: ClipSettings, pretrained: bool = False) -> None:
        super().__init__(settings, pretrained)
        widths = settings.widths
        self.temporal = nn.Conv3d(self.encoder.width, widths[0], (settings.frames, 3, 3), padding=(0, 1, 1))
        self.depth_branch = DecodingBranch(settings, self.encoder, *map(DepthHead, widths[-_DEPTH_SCALES:]))
        if settings.auxiliary:
            head = Head(widths[-1], 3 * settings.frames, bias=0.5)
            self.auxiliary_branch = DecodingBranch(settings, self.encoder, head)

    def fuse(self, encoded: Tensor) -> Tensor:
        return self.temporal(encoded.transpose(1, 2))[:, :, 0].relu()
