"""Trains each task but classification in Fovea and in PyTorch, by one recipe, and compares them.

    python bench/compare_tasks.py DOGS SCENES [--seeds 3] [--tasks regression]

Both sides start from Fovea's copy of timm's ResNet-18. Each time runs from reading the files
to the test score. PyTorch's leaves out its import, and Fovea's includes its report and model.
It needs torch, torchvision, safetensors, scikit-learn and Pillow.
"""

import argparse
import csv
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from sklearn import metrics
from task_data import BREEDS, SIDE, make_data
from torch import Tensor, nn
from torch.nn import functional

FOVEA = Path(__file__).resolve().parents[1] / "build" / "fovea"
METRICS = {"multilabel": "f1", "regression": "mae", "segmentation": "iou"}
EPOCHS = {"multilabel": 5, "regression": 5, "segmentation": 4}
FINE_RATE, DECODER_RATE, ENCODER_FACTOR = 3e-4, 3e-3, 0.03


def fovea(*arguments: object) -> dict[str, float | str]:
    command = [str(FOVEA), *map(str, arguments), "--json"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return dict(json.loads(lines.splitlines()[-1]))


def run_fovea(task: str, data: Path, out: Path, seed: int) -> float:
    rate = DECODER_RATE if task == "segmentation" else FINE_RATE
    recipe = ["--image-size", SIDE, "--epochs", EPOCHS[task], "--lr", rate, "--seed", seed]
    return float(
        fovea("train", "--pretrained", "--data", data, "--out", out, *recipe)[METRICS[task]]
    )


def read_split(task: str, data: Path, split: str) -> tuple[Tensor, Tensor]:
    files = sorted((data / split / "images").iterdir())
    pixels = torch.from_numpy(np.stack([np.asarray(Image.open(file)) for file in files])) / 255
    images = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    if task == "segmentation":
        masks = [
            np.asarray(Image.open(file)) for file in sorted((data / split / "masks").iterdir())
        ]
        return images.permute(0, 3, 1, 2), torch.from_numpy(np.stack(masks)).long()
    with (data / f"{split}.csv").open() as table:
        cells = [row[1] for row in csv.reader(table)][1:]
    if task == "regression":
        return images.permute(0, 3, 1, 2), torch.tensor([[float(cell)] for cell in cells])
    hot = [[float(breed in cell.split("|")) for breed in BREEDS] for cell in cells]
    return images.permute(0, 3, 1, 2), torch.tensor(hot)


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder, self.decoder, channels = encoder, nn.ModuleList(), 512
        for skip, width in [(256, 256), (128, 128), (64, 64), (64, 32), (3, 16)]:
            layers = []
            for inputs in (channels + skip, width):
                conv = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
                nn.init.kaiming_normal_(conv.weight, mode="fan_out")
                layers += [conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
            self.decoder.append(nn.Sequential(*layers))
            channels = width
        self.head = nn.Conv2d(channels, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        net = self.encoder
        maps = [x, net.relu(net.bn1(net.conv1(x)))]
        maps.append(net.layer1(net.maxpool(maps[-1])))
        for layer in (net.layer2, net.layer3, net.layer4):
            maps.append(layer(maps[-1]))
        y = maps.pop()
        for block in self.decoder:
            y = block(torch.cat([functional.interpolate(y, scale_factor=2), maps.pop()], 1))
        return self.head(y)


def loss_of(task: str, outputs: Tensor, targets: Tensor) -> Tensor:
    if task == "segmentation":
        return functional.cross_entropy(outputs, targets, ignore_index=255)
    if task == "regression":
        return functional.mse_loss(outputs, targets)
    return functional.binary_cross_entropy_with_logits(outputs, targets)


def solve(task: str, inputs: Tensor, targets: Tensor, penalty: float, start: Tensor) -> Tensor:
    weights = start.clone().requires_grad_()
    solver = torch.optim.LBFGS(
        [weights], max_iter=100, history_size=8, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        solver.zero_grad()
        loss = loss_of(task, inputs @ weights.T, targets) * targets.shape[1]
        loss = loss + penalty / 2 * weights.square().sum()
        loss.backward()
        return loss

    solver.step(closure)
    return weights.detach()


def solved_head(task: str, features: Tensor, targets: Tensor) -> nn.Module:
    """As Fovea starts fine-tuning: five folds choose the penalty of a linear head."""
    centre = features.mean(0)
    scale = (features - centre).square().sum(1).mean().sqrt()
    inputs = functional.pad((features - centre) / scale, (0, 1), value=1)
    zeros, folds = torch.zeros(targets.shape[1], inputs.shape[1]), torch.randperm(len(inputs)) % 5
    heads, losses = [zeros] * 5, []
    penalties = [10 ** (-1 - step / 2) for step in range(13)]
    for penalty in penalties:
        outputs = torch.empty_like(targets)
        for k in range(5):
            heads[k] = solve(task, inputs[folds != k], targets[folds != k], penalty, heads[k])
            outputs[folds == k] = inputs[folds == k] @ heads[k].T
        losses.append(float(loss_of(task, outputs, targets)))
        if len(losses) - losses.index(min(losses)) > 2:
            break
    weights = solve(task, inputs, targets, penalties[losses.index(min(losses))], zeros)
    head = nn.Linear(features.shape[1], targets.shape[1])
    head.weight.data = weights[:, :-1] / scale
    head.bias.data = weights[:, -1] - head.weight.data @ centre
    return head


def infer(model: nn.Module, images: Tensor) -> Tensor:
    with torch.no_grad():
        return torch.cat([model.eval()(batch) for batch in images.split(16)])


def train(
    task: str, model: nn.Module, backbone: nn.Module, images: Tensor, targets: Tensor
) -> None:
    batch, rates, groups = 32, [FINE_RATE], [list(model.parameters())]
    if task == "segmentation":
        batch, rates = 8, [DECODER_RATE * ENCODER_FACTOR, DECODER_RATE]
        groups = [
            list(backbone.parameters()),
            [*model.decoder.parameters(), *model.head.parameters()],
        ]
    optimizer = torch.optim.Adam([{"params": group} for group in groups], fused=True)
    steps = EPOCHS[task] * -(-len(images) // batch)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rates, steps, cycle_momentum=False)
    model.train()
    backbone.eval()  # Its batchnorm keeps its statistics.
    for _ in range(EPOCHS[task]):
        for rows in torch.randperm(len(images)).split(batch):
            optimizer.zero_grad()
            loss_of(task, model(images[rows]), targets[rows]).backward()
            optimizer.step()
            schedule.step()


def run_pytorch(task: str, data: Path, weights: Path, seed: int) -> float:
    torch.manual_seed(seed)
    (images, targets), (test, truth) = (
        read_split(task, data, split) for split in ("train", "test")
    )
    backbone = torchvision.models.resnet18()
    backbone.load_state_dict(load_file(weights))
    backbone.fc = nn.Identity()
    backbone.to(memory_format=torch.channels_last)
    if task == "segmentation":
        model = UNet(backbone).to(memory_format=torch.channels_last)
        train(task, model, backbone, images, targets)
        guesses, counted = infer(model, test).argmax(1), truth != 255
        return float(metrics.jaccard_score(truth[counted], guesses[counted], average="macro"))
    mean, deviation = (
        (targets.mean(), targets.std(correction=0)) if task == "regression" else (0, 1)
    )
    targets = (targets - mean) / deviation
    model = nn.Sequential(backbone, solved_head(task, infer(backbone, images), targets))
    train(task, model, backbone, images, targets)
    outputs = infer(model, test) * deviation + mean
    if task == "regression":
        return float(metrics.mean_absolute_error(truth, outputs))
    return float(metrics.f1_score(truth, outputs > 0, average="macro"))


def compare(task: str, data: Path, weights: Path, seeds: int) -> None:
    scores: dict[str, list[float]] = {"Fovea": [], "PyTorch": []}
    seconds = dict.fromkeys(scores, 0.0)
    for seed in range(seeds):
        start = time.perf_counter()
        scores["Fovea"].append(run_fovea(task, data, data.with_name(f"{task}-{seed}"), seed))
        middle = time.perf_counter()
        scores["PyTorch"].append(run_pytorch(task, data, weights, seed))
        seconds["Fovea"] += middle - start
        seconds["PyTorch"] += time.perf_counter() - middle
    for side, values in scores.items():
        spread = f"{statistics.mean(values):.4g} ({min(values):.4g} to {max(values):.4g})"
        print(f"{task}, {side}: {METRICS[task]} {spread}, {seconds[side] / seeds:.1f} s a run")
    print(f"{task}: {seconds['PyTorch'] / seconds['Fovea']:.2f} times as fast", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dogs", type=Path)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", nargs="+", choices=METRICS, default=list(METRICS))
    options = parser.parse_args()
    weights = Path(str(fovea("fetch", "resnet18")["path"])) / "model.safetensors"
    with tempfile.TemporaryDirectory() as folder:
        for task in options.tasks:
            make_data(task, options.dogs, options.scenes, Path(folder, task))
            compare(task, Path(folder, task), weights, options.seeds)


if __name__ == "__main__":
    main()
