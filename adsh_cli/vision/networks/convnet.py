"""Our six-layer network for CPUs."""

from torch import nn

SMALLEST_MAP = 3


class ConvNet(nn.Sequential):
    """Three stages of two convolutions. A stage halves the map, as long as the later ones still can."""

    def __init__(self, width: int, channels: int, size: int) -> None:
        layers: list[nn.Module] = []
        inputs = channels
        for stage in range(3):
            outputs = width * 2**stage
            if stage == 0:
                stride = max(1, round(size / 16))
                first = nn.Conv2d(inputs, outputs, 2 * stride + 1, stride, padding=stride, bias=False)
                layers += [first, *_activation(outputs)]
            else:
                first = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
                layers += [first, nn.MaxPool2d(2, ceil_mode=True), *_activation(outputs)]
            layers += [nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), *_activation(outputs)]
            inputs = outputs
        super().__init__(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.feature_count = inputs


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
