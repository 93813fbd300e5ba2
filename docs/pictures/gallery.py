"""Draws the gallery's pictures, one for each example: python docs/pictures/gallery.py"""

import re
from pathlib import Path

import pgmcount

HERE = Path(__file__).parent
EXAMPLES = HERE.parent.parent / "examples"

for example in sorted(EXAMPLES.rglob("*.yaml")):
    picture = HERE / "gallery" / f"{example.stem}.svg"
    picture.parent.mkdir(exist_ok=True)
    pgmcount.draw(pgmcount.load(example), picture, counts=False)
    without_comments = re.sub(r"<!--.*?-->\n", "", picture.read_text("utf-8"), flags=re.DOTALL)
    picture.write_text(without_comments, "utf-8")
