"""What the tests of `fovea cuda` and `fovea grade` share. FOVEA names the command."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
FOVEA = Path(os.environ.get("FOVEA", ROOT / "build/fovea")).resolve()


def marked_line(file, mark):
    (number,) = [i + 1 for i, line in enumerate(file.read_text().splitlines()) if mark in line]
    return number


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def write(self, name, text):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def fovea(self, *words):
        command = [FOVEA, *words]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def objects(self, command, *words):
        outcome = self.fovea(command, "--json", *words)
        self.assertTrue(outcome.stdout, outcome.stderr)
        return [json.loads(line) for line in outcome.stdout.splitlines()]

    def cuda(self, *words):
        return self.objects("cuda", *words)[-1]

    def check_refusal(self, message, *words):
        outcome = self.fovea(*words)
        self.assertEqual(outcome.returncode, 1)
        self.assertIn(message, outcome.stderr)
        return outcome.stderr
