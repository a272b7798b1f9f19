"""Checks each task's metrics against scikit-learn, and its files against NumPy and ONNX Runtime."""

import csv
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image
from sklearn import linear_model, metrics

FOVEA = Path(__file__).resolve().parents[2] / "build" / "fovea"
RANDOM = np.random.default_rng(0)
CLOSE = {"rtol": 1e-5, "atol": 1e-7}


def fovea(arguments):
    result = subprocess.run([FOVEA, *arguments.split(), "--json"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def rows(file):
    with open(file) as table:
        return list(csv.DictReader(table))


def save(pixels, file):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(np.clip(pixels, 0, 255))).save(file)


def tinted(levels):
    """The tint is noisy, so that a model makes mistakes."""
    return RANDOM.normal(100 + 40 * RANDOM.normal(levels, 0.4), 30, (8, 8, 3))


def write_table(folder, titles, draw):
    for split in ("train", "test"):
        lines = [["file", *titles]]
        for i in range(60):
            values = draw()
            save(tinted(np.resize(values, 3)), f"{folder}/{split}/{split}{i}.png")
            lines.append([f"{split}{i}.png", *values])
        with open(f"{folder}/{split}.csv", "w") as table:
            csv.writer(table).writerows(lines)


def judged(data, recipe):
    fovea(f"train --data {data} --out {data}-run {recipe}")
    return fovea(f"eval {data}-run --data {data} --out {data}-eval"), rows(
        f"{data}-eval/predictions.csv"
    )


def exported_outputs(data, file):
    fovea(f"export {data}-run --out {data}.onnx")
    session = onnxruntime.InferenceSession(f"{data}.onnx")
    scaling = json.loads(session.get_modelmeta().custom_metadata_map["fovea.preprocessing"])
    pixels = (np.asarray(Image.open(file)) / 255 - scaling["mean"]) / scaling["deviation"]
    return session.run(None, {"input": pixels.transpose(2, 0, 1)[None].astype("float32")})[0][0]


def check(result, expected):
    for key, value in expected.items():
        found = [part[key[5:]] for part in result["classes"]] if "each " in key else result[key]
        np.testing.assert_allclose(found, value, err_msg=key, **CLOSE)


def check_classes():
    for split in ("train", "test"):
        for label, count in enumerate([40, 12, 6]):
            for i in range(count):
                save(tinted(np.eye(3)[label]), f"classes/{split}/{label}/{i}.png")
    result, table = judged("classes", "--epochs 8 --batch 8")
    truth, guesses = ([row[key] for row in table] for key in ("label", "prediction"))
    assert 0.4 < result["top1"] < 1
    check(
        result,
        {
            "top1": metrics.accuracy_score(truth, guesses),
            "balanced": metrics.balanced_accuracy_score(truth, guesses),
            "f1": metrics.f1_score(truth, guesses, average="macro"),
            "loss": -np.mean([np.log(float(row["label_probability"])) for row in table]),
            "each precision": metrics.precision_score(truth, guesses, average=None),
            "each top1": metrics.recall_score(truth, guesses, average=None),
            "each f1": metrics.f1_score(truth, guesses, average=None),
        },
    )


def check_labels():
    write_table("labels", "abc", lambda: (RANDOM.random(3) < [0.6, 0.4, 0.3]).astype(int))
    result, table = judged("labels", "--epochs 8 --batch 8")
    truth = np.array([[name in row["labels"] for name in "abc"] for row in table])
    chances = np.array([[float(row[f"probability of {name}"]) for name in "abc"] for row in table])
    assert 0.4 < result["f1"] < 1
    check(
        result,
        {
            "f1": metrics.f1_score(truth, chances > 0.5, average="macro"),
            "f1_micro": metrics.f1_score(truth, chances > 0.5, average="micro"),
            "loss": metrics.log_loss(truth.ravel(), chances.ravel()),
            "each precision": metrics.precision_score(truth, chances > 0.5, average=None),
            "each recall": metrics.recall_score(truth, chances > 0.5, average=None),
        },
    )
    logits = exported_outputs("labels", table[0]["image"])
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), chances[0], atol=1e-4)


def check_numbers():
    write_table("numbers", "xy", lambda: RANDOM.normal([0.5, -1], [1, 0.5]).round(3))
    result, table = judged("numbers", "--model classes-run --freeze-backbone --weight-decay 0.01")
    truth, guesses = (
        np.array([[float(row[f"{kind} {name}"]) for name in "xy"] for row in table])
        for kind in ("true", "predicted")
    )
    check(
        result,
        {
            "mae": metrics.mean_absolute_error(truth, guesses),
            "rmse": metrics.root_mean_squared_error(truth, guesses),
            "r2": metrics.r2_score(truth, guesses),
        },
    )
    np.testing.assert_allclose(
        exported_outputs("numbers", table[0]["image"]), guesses[0], atol=1e-4
    )

    # The solved head is ridge regression on the features that `embed` writes.
    fovea("embed classes-run numbers --out features.npy")
    names = [Path(row["image"]).name for row in rows("features.csv")]
    features = dict(zip(names, np.load("features.npy"), strict=True))
    train = np.array([features[row["file"]] for row in rows("numbers/train.csv")])
    targets = [[float(row[name]) for name in "xy"] for row in rows("numbers/train.csv")]
    ridge = linear_model.Ridge(0.01 / 2 * len(train) * train.var(0).sum()).fit(train, targets)
    expected = ridge.predict([features[Path(row["image"]).name] for row in table])
    np.testing.assert_allclose(guesses, expected, atol=0.02)


def save_with_palettes(mask, name):
    """Once with the palette that all files share, and once with one in an order of its own."""
    colours = RANDOM.permutation(256)
    for folder, order in (("shared", np.arange(256)), ("own", colours)):
        image = Image.fromarray(np.uint8(np.argsort(order)[mask]))
        image.putpalette([level for value in order for level in (0, value, 255 - value)])
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        image.save(Path(folder, name))


def check_palettes():
    scores = []
    for folder, ignored in (("shared", "255"), ("own", "#00ff00")):
        for split in ("train", "test"):
            shutil.copytree(f"masks/{split}/images", f"{folder}/{split}/images")
        scores.append(fovea(f"train --data {folder} --steps 4 --ignore-label {ignored}")["iou"])
    assert scores[0] == scores[1]
    assert fovea("eval masks-run --data shared") == fovea("eval masks-run --data masks")


def check_masks():
    for split in ("train", "test"):
        for i in range(16):
            mask = np.kron(RANDOM.integers(0, 3, (3, 4)), np.ones((8, 8), int))
            save(RANDOM.normal(100 + 60 * np.eye(3)[mask], 60), f"masks/{split}/images/{i}.png")
            mask[:, 5] = 255
            save(mask, f"masks/{split}/masks/{i}.png")
            save_with_palettes(mask, f"{split}/masks/{i}.png")
    # The input is smaller than the files, so that the masks are enlarged to be judged.
    result, table = judged("masks", "--epochs 8 --image-size 12x16")
    fovea("predict masks-run masks/test/images --out found")
    truth, guesses = (
        np.array([Image.open(f"{folder}/masks/{i}.png") for i in range(16)])
        for folder in ("masks/test", "found")
    )
    truth, guesses = truth[truth != 255], guesses[truth != 255]
    assert 0.3 < result["iou"] < 1 and len(table) == 16
    check(
        result,
        {
            "iou": metrics.jaccard_score(truth, guesses, average="macro"),
            "dice": metrics.f1_score(truth, guesses, average="macro"),
            "pixel_accuracy": metrics.accuracy_score(truth, guesses),
            "each iou": metrics.jaccard_score(truth, guesses, average=None),
        },
    )
    Image.open("masks/test/images/0.png").resize((16, 12)).save("small.png")
    fovea("predict masks-run small.png --out found")
    exported = exported_outputs("masks", "small.png").argmax(0)
    assert np.array_equal(exported, Image.open("found/masks/small.png"))


with tempfile.TemporaryDirectory() as place:
    os.chdir(place)
    for task in (check_classes, check_labels, check_numbers, check_masks, check_palettes):
        task()
print("Each task's metrics agree with scikit-learn, and its export with ONNX Runtime")
