"""AGDNet in plain PyTorch: the definition that the C++ network must match, and its peer.

Parameter names are those of public GwcNet checkpoints, plus `feature_extraction.sca.*` and
`feature_extraction.mca.*`. With `sca=False, mca=False, volume="correlation"` this is the
paper's Base model (GwcNet-gc); adding `concat=False` gives GwcNet-g. docs/agdnet.md
gives the reasons for each choice.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

GROUPS = 40
CONCAT_CHANNELS = 12
LOSS_WEIGHTS = (0.5, 0.5, 0.7, 1.0)
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def norm_conv2d(cin: int, cout: int, k: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    conv = nn.Conv2d(cin, cout, k, stride, dilation * (k // 2), dilation, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(cout))


def norm_conv3d(cin: int, cout: int, k: int = 3, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv3d(cin, cout, k, stride, k // 2, bias=False), nn.BatchNorm3d(cout))


def norm_deconv3d(cin: int, cout: int) -> nn.Module:
    return nn.Sequential(nn.ConvTranspose3d(cin, cout, 3, 2, 1, 1, bias=False), nn.BatchNorm3d(cout))


def with_relu(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(m for layer in layers for m in (layer, nn.ReLU(inplace=True))))


class Residual(nn.Module):
    """Two 3x3 convolutions and a shortcut, with no ReLU after the sum."""

    def __init__(self, cin: int, cout: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.conv1 = with_relu(norm_conv2d(cin, cout, 3, stride, dilation))
        self.conv2 = norm_conv2d(cout, cout, 3, 1, dilation)
        reshapes = stride != 1 or cin != cout
        self.downsample = norm_conv2d(cin, cout, 1, stride) if reshapes else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.conv2(self.conv1(x)) + self.downsample(x)


def stage(blocks: int, cin: int, cout: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    rest = (Residual(cout, cout, 1, dilation) for _ in range(blocks - 1))
    return nn.Sequential(Residual(cin, cout, stride, dilation), *rest)


class CrissCrossAttention(nn.Module):
    """One softmax over a pixel's row and column (H + W - 1 places). Returns the context term."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.query = nn.Conv2d(channels, channels // 8, 1)
        self.key = nn.Conv2d(channels, channels // 8, 1)
        self.value = nn.Conv2d(channels, channels, 1)
        self.alpha = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (p(x).permute(0, 2, 3, 1) for p in (self.query, self.key, self.value))
        height = x.shape[2]
        along_row = q @ k.transpose(2, 3)
        along_column = (q.transpose(1, 2) @ k.permute(0, 2, 3, 1)).transpose(1, 2)
        rows = torch.arange(height, device=x.device)
        itself = rows[:, None, None] == rows
        scores = torch.cat([along_column.masked_fill(itself, -torch.inf), along_row], 3)
        weights = scores.softmax(3)
        column = weights[..., :height].transpose(1, 2) @ v.transpose(1, 2)
        context = column.transpose(1, 2) + weights[..., height:] @ v
        return self.alpha.to(x.dtype) * context.permute(0, 3, 1, 2)


class ChannelAttention(nn.Module):
    """Attention among the channels of each head, then a linear map. Returns the context term."""

    def __init__(self, channels: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Conv2d(channels, channels, 1, bias=False)
        self.beta = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        heads = x.reshape(x.shape[0], self.heads, x.shape[1] // self.heads, -1)
        with torch.autocast(x.device.type, enabled=False):
            wide = heads.to(self.beta.dtype)
            weights = (wide @ wide.transpose(2, 3)).softmax(3)
        return self.beta.to(x.dtype) * self.project((weights @ heads).reshape(x.shape))


class Features(nn.Module):
    def __init__(
        self,
        sca: bool,
        mca: bool,
        concat: bool,
        widths: Sequence[int] = (32, 64, 128, 128),
        depths: Sequence[int] = (3, 16, 3, 3),
    ) -> None:
        super().__init__()
        c = widths[0]
        self.firstconv = with_relu(norm_conv2d(3, c, 3, 2), norm_conv2d(c, c), norm_conv2d(c, c))
        self.sca = CrissCrossAttention(c) if sca else None
        self.mca = ChannelAttention(c) if mca else None
        self.layer1 = stage(depths[0], c, c)
        self.layer2 = stage(depths[1], c, widths[1], stride=2)
        self.layer3 = stage(depths[2], widths[1], widths[2])
        self.layer4 = stage(depths[3], widths[2], widths[3], dilation=2)
        self.lastconv = None
        if concat:
            self.lastconv = with_relu(norm_conv2d(320, 128)).append(nn.Conv2d(128, CONCAT_CHANNELS, 1, bias=False))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The 320 matching channels and the 12 channels to concatenate (none without `concat`)."""
        stem = x = self.firstconv(image)
        for attention in (self.sca, self.mca):
            if attention is not None:
                x = x + attention(stem)
        low = self.layer2(self.layer1(x))
        middle = self.layer3(low)
        unary = torch.cat([low, middle, self.layer4(middle)], 1)
        return unary, unary[:, :0] if self.lastconv is None else self.lastconv(unary)


def cost_volume(
    left: tuple[Tensor, Tensor], right: tuple[Tensor, Tensor], levels: int, kind: str, groups: int = GROUPS
) -> Tensor:
    """[N, 40 + 24 (or 40), levels, H, W]; every channel is zero where x < d."""
    width = left[0].shape[3]
    planes = []
    for d in range(min(levels, width)):
        a = left[0][..., d:].unflatten(1, (groups, -1))
        b = right[0][..., : width - d].unflatten(1, (groups, -1))
        cost = torch.linalg.vector_norm(a - b, dim=2) if kind == "distance" else (a * b).mean(2)
        plane = torch.cat([cost.to(a.dtype), left[1][..., d:], right[1][..., : width - d]], 1)
        planes.append(F.pad(plane, (d, 0)))
    planes += [torch.zeros_like(planes[0])] * (levels - len(planes))
    return torch.stack([p.permute(0, 2, 3, 1) for p in planes], 1).permute(0, 4, 1, 2, 3)


class Hourglass(nn.Module):
    def __init__(self, c: int, scoring: bool = False) -> None:
        super().__init__()
        self.scoring = scoring
        self.conv1 = with_relu(norm_conv3d(c, 2 * c, 3, 2))
        self.conv2 = with_relu(norm_conv3d(2 * c, 2 * c))
        self.conv3 = with_relu(norm_conv3d(2 * c, 4 * c, 3, 2))
        self.conv4 = with_relu(norm_conv3d(4 * c, 4 * c))
        self.conv5 = norm_deconv3d(4 * c, 2 * c)
        self.conv6 = norm_deconv3d(2 * c, 1 if scoring else c)
        self.redir1 = norm_conv3d(c, 1 if scoring else c, 1)
        self.redir2 = norm_conv3d(2 * c, 2 * c, 1)

    def forward(self, x: Tensor) -> Tensor:
        half = self.conv2(self.conv1(x))
        half = F.relu(self.conv5(self.conv4(self.conv3(half))) + self.redir2(half))
        full = self.conv6(half) + self.redir1(x)
        return full if self.scoring else F.relu(full)


def output_head() -> nn.Module:
    return with_relu(norm_conv3d(32, 32)).append(nn.Conv3d(32, 1, 3, 1, 1, bias=False))


class AGDNet(nn.Module):
    """Normalised [N, 3, H, W] images, H and W multiples of 16, to [N, H, W] disparities.

    Returns four maps in training mode and the last one alone in evaluation mode.
    """

    def __init__(
        self,
        max_disparity: int = 192,
        sca: bool = True,
        mca: bool = True,
        volume: str = "distance",
        concat: bool = True,
        align_corners: bool = False,
    ) -> None:
        super().__init__()
        self.max_disparity, self.volume, self.align_corners = max_disparity, volume, align_corners
        self.feature_extraction = Features(sca, mca, concat)
        channels = GROUPS + (2 * CONCAT_CHANNELS if concat else 0)
        self.dres0 = with_relu(norm_conv3d(channels, 32), norm_conv3d(32, 32))
        self.dres1 = with_relu(norm_conv3d(32, 32)).append(norm_conv3d(32, 32))
        self.dres2, self.dres3, self.dres4 = (Hourglass(32) for _ in range(3))
        self.classif0, self.classif1, self.classif2, self.classif3 = (output_head() for _ in range(4))
        for m in self.modules():
            if isinstance(m, (nn.Conv2d, nn.Conv3d)):
                nn.init.kaiming_normal_(m.weight, mode="fan_out", nonlinearity="relu")

    def soft_argmin(self, scores: Tensor, size: torch.Size) -> Tensor:
        scores = scores.to(self.classif3[2].weight.dtype)
        full = F.interpolate(scores, (self.max_disparity, *size), mode="trilinear", align_corners=self.align_corners)
        levels = torch.arange(self.max_disparity, dtype=full.dtype, device=full.device)
        return (full[:, 0].softmax(1) * levels[:, None, None]).sum(1)

    def scores(self, left: Tensor, right: Tensor) -> list[Tensor]:
        features = self.feature_extraction(left), self.feature_extraction(right)
        x = self.dres0(cost_volume(*features, self.max_disparity // 4, self.volume))
        stages = [x + self.dres1(x)]
        for hourglass in (self.dres2, self.dres3, self.dres4):
            stages.append(hourglass(stages[-1]))
        heads = list(zip((self.classif0, self.classif1, self.classif2, self.classif3), stages))
        return [head(x) for head, x in (heads if self.training else heads[3:])]

    def forward(self, left: Tensor, right: Tensor) -> list[Tensor]:
        return [self.soft_argmin(scores, left.shape[2:]) for scores in self.scores(left, right)]


def loss(outputs: list[Tensor], truth: Tensor, max_disparity: int = 192) -> Tensor:
    valid = (truth > 0) & (truth < max_disparity)
    weights = LOSS_WEIGHTS[-len(outputs) :]
    total = sum(w * F.smooth_l1_loss(o[valid], truth[valid], reduction="sum") for w, o in zip(weights, outputs))
    return total / valid.sum().clamp(min=1)
