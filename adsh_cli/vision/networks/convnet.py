"""Our four-layer network for CPUs."""

from torch import nn


class ConvNet(nn.Sequential):
    """Pooling comes before batch norm, which then has a quarter of the work. Tiny images skip the first pooling."""

    def __init__(self, width: int, channels: int, size: int) -> None:
        # From 64 pixels on, the first convolution strides, so that the cost hardly grows with the resolution.
        stride = max(1, size // 32)
        layers = _layer(channels, width, pooled=size > 12, stride=stride)
        layers += _layer(width, 2 * width, pooled=True)
        layers += _layer(2 * width, 2 * width, pooled=True)
        layers += _layer(2 * width, 4 * width, pooled=False)
        super().__init__(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.feature_count = 4 * width


def _layer(inputs: int, outputs: int, pooled: bool, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 2 * stride + 1, stride, padding=stride, bias=False)
    pooling = [nn.MaxPool2d(2, ceil_mode=True)] if pooled else []
    return [convolution, *pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
