"""Checks one discriminator step and then one generator step against PyTorch, from equal weights,
with a random VGG-19. It needs what compare_pytorch.py needs, and has the same limits.
"""

import copy
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from compare_pytorch import HERE, error, randomise_batchnorm, torch_models
from safetensors.torch import load_file, save_file

LAYERS = {"conv2_2": 9, "conv5_4": 36}


def run_pytorch(networks, images, layer, dtype):
    generator, judge, vgg = (copy.deepcopy(one).to(dtype) for one in networks.values())
    small, large = (one.permute(0, 3, 1, 2).contiguous().to(dtype) for one in images.values())
    mean = torch.tensor([0.485, 0.456, 0.406], dtype=dtype).view(3, 1, 1)
    deviation = torch.tensor([0.229, 0.224, 0.225], dtype=dtype).view(3, 1, 1)
    results = {}

    def features(pictures):
        return vgg.features[: LAYERS[layer]](((pictures + 1) / 2 - mean) / deviation)

    def verdict(pictures, target):
        logits = judge(pictures)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            logits, torch.full_like(logits, target)
        )

    def step(name, network, loss):
        loss.backward(inputs=list(network.parameters()))
        results[f"loss.{name}"] = loss.detach()
        results.update({f"{name}.{path}": one.grad for path, one in network.named_parameters()})
        torch.optim.SGD(network.parameters(), 1e-4).step()

    made = generator(small)
    step("discriminator", judge, verdict(large, 1) + verdict(made.detach(), 0))
    content = torch.nn.functional.mse_loss(features(made), features(large).detach())
    step("generator", generator, content + 1e-3 * verdict(made, 1))
    return results


def compare(layer, folder):
    networks = {
        "generator": torch_models.build("srresnet", 0),
        "discriminator": torch_models.build("discriminator", 1),
        "vgg": torch_models.build("vgg19", 2, head="transfer"),
    }
    for name, network in networks.items():
        randomise_batchnorm(network)
        save_file(network.state_dict(), folder / name)
    images = {"small": torch.rand(4, 24, 24, 3), "large": 2 * torch.rand(4, 96, 96, 3) - 1}
    save_file(images, folder / "images")
    subprocess.run([HERE.parent.parent / "build" / "fovea_probe_srgan", folder, layer], check=True)
    ours = load_file(folder / "results")
    single, exact = (
        run_pytorch(networks, images, layer, dtype) for dtype in (torch.float32, torch.float64)
    )
    for name in ("discriminator", "generator"):
        loss = error(ours, exact, f"loss.{name}")
        mine, theirs = (error(side, exact, f"{name}.") for side in (ours, single))
        print(f"{layer}, {name}: loss {loss:.0e}, gradients {mine:.0e}, PyTorch's own {theirs:.0e}")
        yield loss < 1e-4 and mine <= 10 * theirs


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = [passed for layer in LAYERS for passed in compare(layer, Path(scratch))]
    sys.exit(0 if all(verdicts) else 1)
