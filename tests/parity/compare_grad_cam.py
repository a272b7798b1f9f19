"""Checks Grad-CAM against PyTorch's hooks, with ResNet-18's trained weights and a photo of yours.
Run it with a Python that has torch, torchvision, Pillow and safetensors."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from torchvision import transforms

FOVEA = Path(__file__).resolve().parents[2] / "build" / "fovea"


def fovea(*words):
    out = subprocess.run([FOVEA, *words, "--json"], check=True, stdout=subprocess.PIPE).stdout
    return json.loads(out.splitlines()[-1])


def grad_cam(model, layer, photo):
    prepare = transforms.Compose(
        [
            transforms.Resize(235, transforms.InterpolationMode.BICUBIC),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    maps = []
    with model.get_submodule(layer).register_forward_hook(lambda _, __, y: maps.append(y)):
        logits = model(prepare(photo)[None])[0]
    (gradient,) = torch.autograd.grad(logits.max(), maps)
    weights = gradient.mean((2, 3), keepdim=True)
    return int(logits.argmax()), (weights * maps[0]).sum((0, 1)).relu().detach()


def main():
    model = torchvision.models.resnet18().eval()
    weights = Path(fovea("fetch", "resnet18")["path"]) / "model.safetensors"
    model.load_state_dict(load_file(weights))
    photo = Image.open(sys.argv[1]).convert("RGB")
    with tempfile.TemporaryDirectory() as folder:
        photo.save(f"{folder}/photo.png")  # Two JPEG decoders round differently.
        for layer in ("layer4", "layer3"):
            options = ["--out", folder, "--cam-layer", layer]
            ours = fovea("features", "resnet18", f"{folder}/photo.png", *options)["grad_cam"]
            label, theirs = grad_cam(model, layer, photo)
            error = (torch.tensor(ours["values"]) - theirs.flatten()).norm() / theirs.norm()
            print(f"{layer}: {ours['label']}, relative error {error:.1e}")
            assert ours["index"] == label and error < 1e-2


if __name__ == "__main__":
    main()
