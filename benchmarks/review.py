"""Time `morphscan review` on a large results file, or retake the picture of the page. Both need chromium.

python benchmarks/review.py                           # 100,000 rows, 5,000 of them flagged
python benchmarks/review.py --picture docs/page.png   # needs MORPHSCAN_MATCHER
"""

import argparse
import csv
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

from measuring import COMMAND, EXAMPLE
from playwright.sync_api import Page, sync_playwright

ROWS = 100_000
FLAGGED_ONE_IN = 20
# Scroll ten rows a frame, and return each frame's milliseconds.
SCROLL = """async () => {
  const [list, times] = [document.getElementById("list"), []];
  for (let last = await new Promise(requestAnimationFrame); times.length < 300; ) {
    list.scrollTop += 10 * document.querySelector("[role=option]").offsetHeight;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
}"""


def screen(scratch: Path, rows: list[str]) -> Path:
    """Check a list of the example photos, and return the results file."""
    shutil.copytree(EXAMPLE.parent, scratch / "photos")
    (scratch / "list.csv").write_text("\n".join(["id,path,reference", *rows]))
    done = subprocess.run([*COMMAND, "check", "--list", "list.csv", "--output", "results.csv"], cwd=scratch)
    if done.returncode != 1:
        raise SystemExit("The example morph was not flagged, or the check failed.")
    return scratch / "results.csv"


@contextmanager
def reviewing(results: Path) -> Iterator[str]:
    """Run the review, and yield its address."""
    command = [*COMMAND, "review", str(results), "--port", "0", "--examiner", "Desk 4"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()


def measure(page: Page, scratch: Path) -> None:
    """Print the times to open and to scroll."""
    results = screen(scratch, ["1,photos/morph.jpg,", "2,photos/hopper.jpg,"])
    flagged, genuine = csv.DictReader(results.read_text().splitlines())
    with results.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(flagged))
        writer.writeheader()
        for number in range(ROWS):
            row = genuine if number % FLAGGED_ONE_IN else flagged
            writer.writerow(row | {"id": f"A-{number}", "file_id": f"f{number:032x}"})
    start = time.perf_counter()
    with reviewing(results) as address:
        listening = time.perf_counter()
        page.goto(address)
        page.locator("#row-0").wait_for()
        listed = time.perf_counter()
        page.locator("#photo-pane image.detail").wait_for()
        shown = time.perf_counter()
        frames = page.evaluate(SCROLL)
        print(page.inner_text("#status"))
    print(f"From the command to its address: {listening - start:.2f} s")
    print(f"From opening the address to the list: {listed - listening:.2f} s")
    print(f"From opening the address to the first photo: {shown - listening:.2f} s")
    print(f"A frame while scrolling: median {median(frames):.0f} ms, 95% within {quantiles(frames, n=20)[-1]:.0f} ms")


def take_picture(page: Page, scratch: Path, picture: Path) -> None:
    """Save a screenshot that shows only the public-domain examples."""
    rows = ["A-101,photos/morph.jpg,photos/collins.jpg", "A-102,photos/morph.jpg,", "A-103,photos/collins.jpg,"]
    with reviewing(screen(scratch, rows)) as address:
        page.goto(address)
        page.get_by_role("option").filter(has_text="A-101").click()
        page.locator("#reference-pane image.detail").wait_for()
        page.keyboard.type("hrtThe glasses fade out.\n")
        page.locator("#report-facts", has_text="fade out").wait_for(state="attached")
        page.screenshot(path=picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--picture", type=Path, help="Save a screenshot here, and time nothing.")
    picture = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1400, "height": 800})
        if picture:
            take_picture(page, Path(scratch), picture)
        else:
            measure(page, Path(scratch))


if __name__ == "__main__":
    main()
