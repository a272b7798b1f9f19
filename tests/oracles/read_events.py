"""TensorBoard's own reader must find metrics.csv in the event files of a run that was resumed."""

import csv
import random
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FOVEA = Path(__file__).resolve().parents[2] / "build" / "fovea"


def train_with_a_failure(folder):
    for image in range(12):
        file = folder / "data" / "ab"[image % 2] / f"{image}.pgm"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"P5 8 8 255\n" + random.Random(image).randbytes(64))
    arguments = "train --data data --epochs 4 --batch 4 --out run --resume --json"
    command = [FOVEA, *arguments.split()]
    # It fails when it prints the first epoch, which the second run therefore logs again.
    with open("/dev/full", "w") as full:
        subprocess.run(command, cwd=folder, stdout=full, stderr=subprocess.DEVNULL, check=False)
    subprocess.run(command, cwd=folder, capture_output=True, check=True)


def main():
    with tempfile.TemporaryDirectory() as name:
        run = Path(name) / "run"
        train_with_a_failure(Path(name))
        assert len(list(run.glob("events.out.tfevents.*"))) == 2
        events = EventAccumulator(str(run)).Reload()
        rows = list(csv.DictReader((run / "metrics.csv").read_text().splitlines()))
    assert len(rows) == 4
    assert set(events.Tags()["scalars"]) == set(rows[0]) - {"steps"}
    for tag in events.Tags()["scalars"]:
        found = [(event.step, event.value) for event in events.Scalars(tag)]
        assert found == [(int(row["steps"]), float(np.float32(row[tag]))) for row in rows], tag
        assert abs(events.Scalars(tag)[0].wall_time - time.time()) < 3600
    print("TensorBoard reads what metrics.csv holds")


if __name__ == "__main__":
    main()
