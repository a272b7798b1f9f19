"""Fovea's architectures in PyTorch, with the same parameter names."""

from collections import OrderedDict

import torch
from torch import nn

TIMM_NAMES = {
    "mobilenetv3": "mobilenetv3_large_100",
    "mobilenetv3-small": "mobilenetv3_small_100",
    **{f"efficientnet-b{i}": f"efficientnet_b{i}" for i in range(5)},
    "inception-v3": "inception_v3",
    "xception": "legacy_xception",
    "resnext50": "resnext50_32x4d",
    "resnext101": "resnext101_32x8d",
    "wide-resnet50": "wide_resnet50_2",
    "wide-resnet101": "wide_resnet101_2",
}


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def stage(units: int, inputs: int, filters: int) -> nn.Sequential:
    widths = [inputs] + [filters] * (units - 1)
    return nn.Sequential(
        *(
            named(
                norm=nn.BatchNorm2d(width),
                relu=nn.ReLU(inplace=True),
                conv=nn.Conv2d(width, filters, 3, padding=1),
            )
            for width in widths
        )
    )


def three_stages(units: int, classes: int, channels: int) -> nn.Module:
    return named(
        stage1=stage(units, channels, 32),
        pool1=nn.MaxPool2d(2),
        stage2=stage(units, 32, 64),
        pool2=nn.MaxPool2d(2),
        stage3=stage(units, 64, 128),
        dropout=nn.Dropout(0.2),
        average=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(128, classes),
    )


def dog_cnn(classes: int, channels: int) -> nn.Module:
    layers: dict[str, nn.Module] = {}
    for number, (inputs, filters) in enumerate([(channels, 16), (16, 32), (32, 64)], start=1):
        layers[f"conv{number}"] = nn.Conv2d(inputs, filters, 2)
        layers[f"relu{number}"] = nn.ReLU(inplace=True)
        layers[f"pool{number}"] = nn.MaxPool2d(2)
    return named(
        **layers, average=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), fc=nn.Linear(64, classes)
    )


class Whitening(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("weight", torch.randn(8 * channels, channels, 2, 2))
        self.bias = nn.Parameter(torch.zeros(8 * channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.conv2d(x, self.weight, self.bias)


def unscaled_norm(channels: int) -> nn.Module:
    norm = nn.BatchNorm2d(channels, momentum=0.4)
    del norm.weight
    norm.register_buffer("weight", torch.ones(channels))
    return norm


def airbench(classes: int, channels: int) -> nn.Module:
    def group(inputs: int, filters: int) -> nn.Module:
        return named(
            conv1=nn.Conv2d(inputs, filters, 3, padding=1, bias=False),
            pool=nn.MaxPool2d(2),
            norm1=unscaled_norm(filters),
            gelu1=nn.GELU(),
            conv2=nn.Conv2d(filters, filters, 3, padding=1, bias=False),
            norm2=unscaled_norm(filters),
            gelu2=nn.GELU(),
        )

    return named(
        whiten=Whitening(channels),
        gelu=nn.GELU(),
        group1=group(8 * channels, 64),
        group2=group(64, 256),
        group3=group(256, 256),
        max=nn.AdaptiveMaxPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(256, classes, bias=False),
    )


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, *body: nn.Module) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.conv = nn.Conv2d(64, 64, 3, padding=1)
        self.bn = nn.BatchNorm2d(64)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.bn(self.conv(self.body(x))) + x


def srresnet() -> nn.Module:
    def block() -> nn.Module:
        return Residual(nn.Conv2d(64, 64, 3, padding=1), nn.BatchNorm2d(64), nn.PReLU())

    def doubling() -> nn.Module:
        return nn.Sequential(nn.Conv2d(64, 256, 3, padding=1), nn.PixelShuffle(2), nn.PReLU())

    return named(
        stem=nn.Sequential(nn.Conv2d(3, 64, 9, padding=4), nn.PReLU()),
        trunk=Residual(*(block() for _ in range(16))),
        up1=doubling(),
        up2=doubling(),
        output=nn.Conv2d(64, 3, 9, padding=4),
    )


def discriminator(classes: int, channels: int) -> nn.Module:
    features: dict[str, nn.Module] = {}
    widths = [64, 64, 128, 128, 256, 256, 512, 512]
    for i in range(7):
        features[str(2 * i)] = nn.Conv2d(widths[i], widths[i + 1], 3, stride=2 - i % 2, padding=1)
        features[str(2 * i + 1)] = nn.BatchNorm2d(widths[i + 1])
        features[f"leaky_relu{i}"] = nn.LeakyReLU(0.2, inplace=True)
    return named(
        stem=nn.Conv2d(channels, 64, 3, padding=1),
        stem_leaky_relu=nn.LeakyReLU(0.2, inplace=True),
        features=named(**features),
        flatten=nn.Flatten(),
        dense=nn.Linear(512 * 6 * 6, 1024),
        leaky_relu=nn.LeakyReLU(0.2, inplace=True),
        fc=nn.Linear(1024, classes),
    )


def double_conv(inputs: int, outputs: int) -> nn.Module:
    layers = []
    for channels in (inputs, outputs):
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)]
        layers += [nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):  # type: ignore[misc]
    """Ronneberger et al.'s, at half the width, with padding and batchnorm."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512)) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(double_conv, (3, *widths), widths))
        wide, narrow = widths[:0:-1], widths[-2::-1]
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(*sizes, 2, stride=2) for sizes in zip(wide, narrow, strict=True)
        )
        self.merge = nn.ModuleList(double_conv(2 * width, width) for width in narrow)
        self.head = nn.Conv2d(widths[0], 3, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = [self.down[0](x)]
        for down in list(self.down)[1:]:
            skips.append(down(nn.functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


def with_linear_head(architecture: str, classes: int, channels: int) -> nn.Module:
    if architecture in TIMM_NAMES:
        import timm  # Only here, so that the rest works without it.

        return timm.create_model(TIMM_NAMES[architecture], num_classes=classes)
    if architecture == "unet":
        return UNet()
    if architecture == "narrow-unet":
        return UNet((24, 40, 72))
    if architecture == "airbench":
        return airbench(classes, channels)
    if architecture.startswith(("resnet", "vgg")):
        import torchvision  # Only here, so that the rest works without it.

        return torchvision.models.get_model(architecture, num_classes=classes)
    if architecture in ("srresnet", "srgan"):
        return srresnet()
    if architecture == "discriminator":
        return discriminator(classes, channels)
    if architecture == "dog-cnn":
        return dog_cnn(classes, channels)
    return three_stages({"cnn9": 3, "cnn18": 6}[architecture], classes, channels)


def transfer_head(features: int, classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(features, 128), nn.ReLU(), nn.Dropout(0.21), nn.Linear(128, classes)
    )


def build(architecture: str, classes: int, channels: int = 3, head: str = "linear") -> nn.Module:
    model = with_linear_head(architecture, classes, channels)
    if head == "transfer" and architecture.startswith("vgg"):
        model.avgpool = nn.AdaptiveAvgPool2d(1)
        model.classifier = transfer_head(512, classes)
    elif head == "transfer":
        model.fc = transfer_head(model.fc.in_features, classes)
    return model
