"""Checks every architecture against PyTorch. Run it with a Python that has torch, torchvision,
timm and safetensors, after `./run test` has built build/fovea_probe.

PyTorch's weights go to Fovea, which saves them, and that file must load strictly in PyTorch. Both
sides then take one training step's gradients and run inference. Outputs must agree to a relative
1e-4, and Fovea's gradients must be within ten times as far from PyTorch's fp64 as its fp32 are.

With --record, Fovea's seeded weights go to PyTorch, and a digest of its fp64 results is written to
recorded.json, which tests/parity_test.cpp checks without PyTorch.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent / "bench"))
import torch_models  # noqa: E402

CLASSES = 5

# Architecture, head, then batch and side for the comparison, and for the recording.
CASES = [
    ("cnn9", "linear", (32, 32), (8, 32)),
    ("cnn18", "linear", (32, 32), (8, 32)),
    ("airbench", "linear", (32, 32), (8, 16)),
    ("dog-cnn", "linear", (4, 224), (2, 16)),
    ("resnet18", "linear", (4, 224), (2, 64)),
    ("resnet34", "transfer", (4, 224), (2, 64)),
    ("resnet50", "linear", (4, 224), (2, 64)),
    ("resnet101", "linear", (2, 224), (2, 96)),
    ("resnet152", "linear", (2, 224), (2, 96)),
    ("wide-resnet50", "linear", (2, 160), (2, 64)),
    ("wide-resnet101", "linear", (2, 128), (2, 96)),
    ("resnext50", "linear", (2, 160), (2, 64)),
    ("resnext101", "linear", (2, 128), (2, 96)),
    ("mobilenetv3", "linear", (4, 224), (4, 64)),
    ("mobilenetv3-small", "linear", (4, 224), (4, 64)),
    ("efficientnet-b0", "linear", (4, 224), (4, 64)),
    *((f"efficientnet-b{level}", "linear", (2, 160), (4, 64)) for level in range(1, 5)),
    ("inception-v3", "linear", (2, 299), (2, 139)),
    ("xception", "linear", (2, 224), (2, 96)),
    ("vgg16", "transfer", (2, 160), (2, 32)),
    ("vgg16", "linear", (2, 160), None),
    ("vgg19", "linear", (2, 224), (2, 96)),
    ("srresnet", "linear", (8, 24), (2, 4)),
    ("discriminator", "linear", (8, 96), (2, 96)),
]


def run_fovea(architecture, head, size, options, folder):
    words = [options.probe, architecture, head, *map(str, size), options.device, str(folder)]
    subprocess.run(words, check=True)
    return load_file(folder / "fovea.safetensors"), load_file(folder / "results.safetensors")


def run_pytorch(model, ours, dtype):
    model = copy.deepcopy(model).to(dtype).train()
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.eval()
    images = ours["input"].permute(0, 3, 1, 2).contiguous().to(dtype)
    output, target = model(images), ours["target"]
    if target.is_floating_point():
        torch.nn.functional.mse_loss(output, target.permute(0, 3, 1, 2).to(dtype)).backward()
    else:
        torch.nn.functional.cross_entropy(output, target.long()).backward()
    results = {f"gradient.{name}": value.grad for name, value in model.named_parameters()}
    with torch.no_grad():
        return results | {"training_output": output, "inference_output": model.eval()(images)}


def error(actual, expected, prefix):
    names = [name for name in expected if name.startswith(prefix)]
    difference = sum((actual[name].double() - expected[name]).square().sum() for name in names)
    return (
        (difference / sum(expected[name].double().square().sum() for name in names)).sqrt().item()
    )


def randomise_batchnorm(model):
    """Fresh ones scale by 1 and shift by 0, which would hide a fault. A bottleneck's last scale is
    small, as in trained networks; otherwise fifty blocks magnify any rounding a thousandfold."""
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            scales = (-0.2, 0.2) if name.endswith("bn3") else (0.2, 0.8)
            torch.nn.init.uniform_(module.weight, *scales)
            torch.nn.init.uniform_(module.running_var, 0.5, 1.5)
            torch.nn.init.normal_(module.bias, std=0.2)
            torch.nn.init.normal_(module.running_mean, std=0.2)


def errors_of_one_draw(architecture, head, size, options, folder):
    model = torch_models.build(architecture, CLASSES, head=head)
    randomise_batchnorm(model)
    save_file(model.state_dict(), folder / "torch.safetensors")
    weights, ours = run_fovea(architecture, head, size, options, folder)
    assert all(torch.equal(weights[name], value) for name, value in model.state_dict().items())
    model.load_state_dict(weights, strict=True)

    single = run_pytorch(model, ours, torch.float32)
    exact = run_pytorch(model, ours, torch.float64)
    outputs = [error(ours, single, name) for name in ("inference_output", "training_output")]
    return outputs + [error(side, exact, "gradient.") for side in (ours, single)]


def compare(*case):
    """One value that rounds across ReLU's kink outweighs all other error in the gradients, and
    which side that befalls is luck. So each side is judged by its worst of several draws."""
    architecture, head, _, options, _ = case
    torch.manual_seed(0)
    # These have so few values that in many draws none of them crosses.
    count = options.draws or (16 if architecture in ("cnn9", "discriminator") else 3)
    draws = [errors_of_one_draw(*case) for _ in range(count)]
    inference, training, ours, theirs = worst = torch.tensor(draws).amax(0).tolist()
    passed = inference < 1e-4 and training < 1e-4 and ours <= 10 * theirs
    cells = [f"`{architecture}`", head, *(f"{one:.0e}" for one in worst)]
    print(f"| {' | '.join(cells)} | {'passed' if passed else 'FAILED'} |", flush=True)
    return passed


def record(architecture, head, size, options, folder):
    model = torch_models.build(architecture, CLASSES, head=head)
    weights, ours = run_fovea(architecture, head, size, options, folder)
    model.load_state_dict(weights, strict=True)
    exact = run_pytorch(model, ours, torch.float64)
    gradients = [f"gradient.{name}" for name, _ in model.named_parameters()]
    weight_gradients = [name for name in gradients if exact[name].dim() > 1]

    def rounded(values):
        return [float(f"{value:.8g}") for value in values]

    kept = ["training_output", "inference_output", gradients[0]]
    spread = weight_gradients[:: -(-len(weight_gradients) // 8)]
    return {
        "architecture": architecture,
        "head": head,
        "batch": size[0],
        "side": size[1],
        "first_values": {name: rounded(exact[name].flatten()[:10].tolist()) for name in kept},
        "norms": dict(
            zip(spread, rounded(exact[name].norm().item() for name in spread), strict=True)
        ),
    }


def each(action, cases, options):
    for architecture, head, size in cases:
        with tempfile.TemporaryDirectory() as folder:
            yield action(architecture, head, size, options, Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", help="[all]")
    parser.add_argument("--probe", default=str(HERE.parent.parent / "build" / "fovea_probe"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--draws", type=int, help="[3, or 16 for cnn9 and discriminator]")
    parser.add_argument("--small", action="store_true", help="tiny inputs, for the emulator")
    parser.add_argument("--record", action="store_true")
    options = parser.parse_args()

    if options.record:
        cases = [(name, head, small) for name, head, _, small in CASES if small]
        lines = ",\n".join(json.dumps(case) for case in each(record, cases, options))
        (HERE / "recorded.json").write_text(f"[\n{lines}\n]\n")
        return
    cases = [
        (name, head, small if options.small else size)
        for name, head, size, small in CASES
        if name in (options.architectures or [name]) and (small or not options.small)
    ]
    print("| Model | Head | Inference | Training output | Gradients | PyTorch's gradients | |")
    print("|---|---|---|---|---|---|---|")
    verdicts = list(each(compare, cases, options))
    sys.exit(0 if verdicts and all(verdicts) else 1)


if __name__ == "__main__":
    main()
