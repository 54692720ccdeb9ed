"""Run the manual's code, and put what it prints and draws into the pages.

`python docs/refresh.py [PAGE ...]`. A `text` block that directly follows a `python` block is
replaced by that block's output. A picture is kept if its page shows it. The photos page reads the
folder that `--photos` names, and is left alone without one.
"""

import argparse
import io
import re
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

DOCS = Path(__file__).absolute().parent
BLOCK = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.DOTALL | re.MULTILINE)


def refresh(page, photos):
    sys.modules["page"] = script = ModuleType("page")  # So that a page's classes can be pickled.

    def run(block):
        with redirect_stdout(io.StringIO()) as printed:
            exec(block[2], vars(script))
        lines = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return block[1] + (f"\n```text\n{lines}```\n" if block[3] else "")

    with TemporaryDirectory() as folder, chdir(folder):
        if photos:
            Path("photos").symlink_to(photos)
        text = BLOCK.sub(run, page.read_text())
        for picture in Path().glob("*.png"):
            if f"pictures/{picture})" in text:
                shutil.copy(picture, DOCS / "pictures")
    page.write_text(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path)
    parser.add_argument("--photos", type=lambda path: Path(path).absolute())
    arguments = parser.parse_args()
    for page in arguments.pages or [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        if arguments.photos or page.name != "photos.md":
            refresh(page.absolute(), arguments.photos)
