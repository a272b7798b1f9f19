"""Every family of architectures, and two networks with every op, must pass ONNX's checker, and ONNX
Runtime must give Fovea's outputs to a relative 1e-4, at other batch and image sizes than the
export's."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file

BUILD = Path(__file__).resolve().parents[2] / "build"
NAMES = (
    "own modern cnn9 cnn18 airbench dog-cnn resnet18 resnet34 resnet50 resnet101 resnet152 "
    "vgg16 vgg19 wide-resnet50 resnext50 mobilenetv3 mobilenetv3-small efficientnet-b0 "
    "efficientnet-b4 inception-v3 xception srresnet srgan discriminator"
)


def worst_error(name, folder):
    subprocess.run([BUILD / "fovea_export_all", folder, name], check=True)
    file = str(folder / "model.onnx")
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    assert session.get_inputs()[0].shape[0] == "batch"
    if name not in ("own", "modern"):
        metadata = session.get_modelmeta().custom_metadata_map
        assert metadata["fovea.architecture"] == name and "fovea.preprocessing" in metadata
    cases = load_file(folder / "cases.safetensors")
    errors = []
    for i in range(2):
        (theirs,) = session.run(None, {"input": cases[f"input{i}"]})
        ours = cases[f"output{i}"].astype(np.float64)
        assert theirs.shape == ours.shape
        errors.append(np.abs(theirs - ours).max() / np.abs(ours).max())
    # Random weights can drown the input, and then any graph would pass.
    spread = np.abs(ours[0] - ours[1]).max() / np.abs(ours).max()
    return np.max(errors), spread


def main():
    onnxruntime.disable_telemetry_events()
    for name in sys.argv[1:] or NAMES.split():
        with tempfile.TemporaryDirectory() as folder:
            error, spread = worst_error(name, Path(folder))
        print(
            f"{name:14} relative error {error:.1e}; two images differ by {spread:.1e}", flush=True
        )
        assert error <= 1e-4 and error < spread / 100


if __name__ == "__main__":
    main()
