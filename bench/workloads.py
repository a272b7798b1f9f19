"""The reference workloads, as experiments/timing/workloads.cpp defines them."""

from typing import NamedTuple


class Workload(NamedTuple):
    architecture: str
    batch: int
    side: int
    classes: int  # 0 for a network that gives pictures.


REFERENCE = {
    "train-cnn18": Workload("cnn18", 32, 32, 10),
    "train-dog-cnn": Workload("dog-cnn", 20, 224, 133),
    "train-resnet18": Workload("resnet18", 16, 224, 1000),
    "train-resnet34": Workload("resnet34", 16, 224, 1000),
    "train-resnet50": Workload("resnet50", 16, 224, 1000),
    "train-srresnet": Workload("srresnet", 16, 24, 0),
    "infer-resnet50": Workload("resnet50", 1, 224, 1000),
    "infer-vgg19": Workload("vgg19", 8, 224, 1000),
    "infer-srresnet": Workload("srresnet", 1, 128, 0),
}

# These stand outside the reference workloads' mean. Fovea gets the U-Nets as ONNX files.
FURTHER = {
    "train-airbench": Workload("airbench", 2000, 32, 10),
    "train-mobilenetv3": Workload("mobilenetv3", 16, 224, 1000),
    "train-efficientnet-b0": Workload("efficientnet-b0", 16, 224, 1000),
    "train-inception-v3": Workload("inception-v3", 16, 299, 1000),
    "train-resnext50": Workload("resnext50", 16, 224, 1000),
    "train-unet": Workload("unet", 4, 256, 0),
    "train-narrow-unet": Workload("narrow-unet", 4, 256, 0),
    "infer-mobilenetv3": Workload("mobilenetv3", 1, 224, 1000),
    "infer-efficientnet-b0": Workload("efficientnet-b0", 1, 224, 1000),
    "infer-inception-v3": Workload("inception-v3", 1, 299, 1000),
    "infer-resnext50": Workload("resnext50", 1, 224, 1000),
    "infer-unet": Workload("unet", 1, 256, 0),
    "infer-narrow-unet": Workload("narrow-unet", 1, 256, 0),
}
WORKLOADS = REFERENCE | FURTHER
