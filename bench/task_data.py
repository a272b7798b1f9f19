"""Makes a data set for each task but classification, from real photos.

`dogs` has train and test folders of classes, and `scenes` is a folder of other photos.
No photo or scene is in both splits.
"""

import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw

BREEDS = ["pug", "Samoyed", "beagle", "collie", "Doberman", "chow"]
SIZES = {"train": 400, "test": 200}
SIDE = 128


class Painter:
    def __init__(self, dogs: Path, scenes: Path, split: str) -> None:
        self.random = random.Random(split)
        self.dogs = {name: sorted(dogs.glob(f"{split}/*-{name}/*")) for name in BREEDS}
        every = sorted(scenes.iterdir())
        self.scenes = every[::4] if split == "test" else sorted(set(every) - set(every[::4]))

    def picture(self, files: list[Path], side: int) -> Image.Image:
        return Image.open(self.random.choice(files)).convert("RGB").resize((side, side))

    def place(self, side: int) -> tuple[int, int]:
        return self.random.randint(0, SIDE - side), self.random.randint(0, SIDE - side)

    def multilabel(self) -> tuple[Image.Image, str]:
        """One to three dogs in the quarters of a picture. The labels are their breeds."""
        image, half = Image.new("RGB", (SIDE, SIDE), "grey"), SIDE // 2
        breeds = self.random.sample(BREEDS, self.random.randint(1, 3))
        for breed, quarter in zip(breeds, self.random.sample(range(4), len(breeds)), strict=True):
            corner = (quarter % 2 * half, quarter // 2 * half)
            image.paste(self.picture(self.dogs[breed], half), corner)
        return image, "|".join(breeds)

    def regression(self) -> tuple[Image.Image, str]:
        """A dog's photo on a scene. The number is its width in pixels."""
        image, side = self.picture(self.scenes, SIDE), self.random.randint(36, 116)
        image.paste(self.picture(self.dogs[self.random.choice(BREEDS)], side), self.place(side))
        return image, str(side)

    def segmentation(self) -> tuple[Image.Image, Image.Image]:
        """Discs of two breeds on a scene. Their rims are ignored."""
        image, mask = self.picture(self.scenes, SIDE), Image.new("L", (SIDE, SIDE))
        for label in self.random.sample([1, 2], self.random.randint(1, 2)):
            side = self.random.randint(44, 76)
            (x, y), disc = self.place(side), Image.new("L", (side, side))
            ImageDraw.Draw(disc).ellipse((0, 0, side - 1, side - 1), 255)
            breed = "Samoyed" if label == 1 else "Doberman"
            image.paste(self.picture(self.dogs[breed], side), (x, y), disc)
            mask.paste(label, (x, y), disc)
            ImageDraw.Draw(mask).ellipse((x, y, x + side - 1, y + side - 1), outline=255)
        return image, mask


def make_data(task: str, dogs: Path, scenes: Path, out: Path) -> None:
    for split, count in SIZES.items():
        painter = Painter(dogs, scenes, split)
        (out / split / "images").mkdir(parents=True)
        rows = [["file", "tags" if task == "multilabel" else "width"]]
        for number in range(count):
            name = f"{split}{number:03}"
            image, label = getattr(painter, task)()
            image.save(out / split / "images" / f"{name}.jpg", quality=92)
            if task == "segmentation":
                (out / split / "masks").mkdir(exist_ok=True)
                label.save(out / split / "masks" / f"{name}.png")
            rows.append([f"{name}.jpg", label])
        if task != "segmentation":
            with (out / f"{split}.csv").open("w", newline="") as table:
                csv.writer(table).writerows(rows)
