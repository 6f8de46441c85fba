"""The two shipped models in plain PyTorch, which have the guided readout. Pad their images with the border.

Their files load unchanged:

model = Small().eval()
model.load_state_dict(safetensors.torch.load_file("weights/agdnet-small.safetensors"))
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from agdnet import AGDNet, Features, Hourglass, cost_volume, norm_conv2d


class Guide(nn.Module):
    """From each head's scores, [N, 1, levels, h, w], to its disparities. Only the last is enlarged along the image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = norm_conv2d(64, width), norm_conv2d(width, width)
        self.shares = nn.Conv2d(width, 9 * 16, 1)

    def enlarge(self, cells: Tensor, mass: Tensor, image: Tensor) -> Tensor:
        around = F.unfold(F.pad(cells, (1, 1, 1, 1), mode="replicate"), 3).unflatten(2, cells.shape[2:])
        patches = F.pixel_unshuffle(image, 4).unflatten(1, (3, 16)).transpose(1, 2).flatten(1, 2)
        steps = torch.tanh((around - cells).detach() / 4)
        clues = F.pad(torch.cat([patches, steps, mass], 1), (0, 0, 0, 0, 0, 6))
        blend = self.shares(F.relu(self.conv2(F.relu(self.conv1(clues))))).unflatten(1, (9, 16)).softmax(1)
        values = around[:, :, None].expand_as(blend)
        if not self.training:
            leader = values.gather(1, blend.argmax(1, keepdim=True))
            blend = F.normalize(blend * ((values - leader).abs() < 4), p=1)
        return F.pixel_shuffle((blend * values).sum(1), 4)

    def forward(self, heads: list[Tensor], image: Tensor) -> list[Tensor]:
        maps = []
        for head in heads:
            scores = head[:, 0]
            levels = torch.arange(scores.shape[1], device=scores.device)[:, None, None]
            near = scores.softmax(1) * ((levels - scores.argmax(1, keepdim=True)).abs() <= 1)
            mass = near.sum(1, keepdim=True)
            cells = 4 * (near * levels).sum(1, keepdim=True) / mass
            if head is heads[-1]:
                maps.append(self.enlarge(cells, mass.detach(), image)[:, 0])
            else:
                maps.append(F.interpolate(cells, scale_factor=4, mode="bilinear")[:, 0])
        return maps


class Paper(AGDNet):
    def __init__(self, max_disparity: int = 192) -> None:
        super().__init__(max_disparity)
        self.guide = Guide(96)

    def forward(self, left: Tensor, right: Tensor) -> list[Tensor]:
        return self.guide(self.scores(left, right), left)


class Small(nn.Module):
    def __init__(self, max_disparity: int = 192) -> None:
        super().__init__()
        self.levels = max_disparity // 4
        self.feature_extraction = Features(False, False, False, widths=(16, 32, 32, 32), depths=(1, 3, 1, 1))
        self.dres2 = Hourglass(16, scoring=True)
        self.guide = Guide(32)

    def forward(self, left: Tensor, right: Tensor) -> list[Tensor]:
        features = self.feature_extraction(left), self.feature_extraction(right)
        return self.guide([4 * self.dres2(cost_volume(*features, self.levels, "distance", groups=16))], left)
