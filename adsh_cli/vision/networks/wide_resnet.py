"""Wide ResNets (Zagoruyko and Komodakis, 2016), in the form that Adsh's authors use."""

from torch import Tensor, nn

SLOPE = 0.1


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, activate_shortcut: bool) -> None:
        super().__init__()
        self.activate_shortcut = activate_shortcut
        self.norm1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        self.norm2 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)
        reshapes = inputs != outputs or stride != 1
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False) if reshapes else nn.Identity()

    def forward(self, inputs: Tensor) -> Tensor:
        activated = nn.functional.leaky_relu_(self.norm1(inputs), SLOPE)
        residual = self.conv2(nn.functional.leaky_relu_(self.norm2(self.conv1(activated)), SLOPE))
        return residual.add_(self.shortcut(activated if self.activate_shortcut else inputs))


class WideResNet(nn.Sequential):
    def __init__(self, depth: int, widen: int, channels: int, size: int) -> None:
        # From 64 pixels on, the stem strides, so that the blocks see about 32 pixels whatever the resolution.
        stride = max(1, size // 32)
        layers: list[nn.Module] = [nn.Conv2d(channels, 16, 2 * stride + 1, stride, padding=stride, bias=False)]
        inputs = 16
        for stage, outputs in enumerate((16 * widen, 32 * widen, 64 * widen)):
            for block in range((depth - 4) // 6):
                opens = block == 0
                layers.append(Block(inputs, outputs, 2 if opens and stage else 1, opens and stage == 0))
                inputs = outputs
        super().__init__(
            *layers, nn.BatchNorm2d(inputs), nn.LeakyReLU(SLOPE, inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        )
        self.feature_count = inputs
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
