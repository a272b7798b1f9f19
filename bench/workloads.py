"""The reference workloads, as experiments/timing/workloads.cpp defines them."""

from typing import NamedTuple


class Workload(NamedTuple):
    architecture: str
    batch: int
    side: int
    classes: int  # 0 for a network that gives pictures.


WORKLOADS = {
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
