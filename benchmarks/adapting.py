"""What `train --from default` gains on other people from one studio: python benchmarks/adapting.py FRLL_MANIFEST

The people are split in two. The model is adapted on one half's genuine photos, measured on the other half, and deleted.
"""

import csv
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from morphscan import evaluate
from morphscan.datasets.layouts import read_photos
from morphscan.datasets.manifest import Entry

PROTOCOLS = ["published", "sharpened"]


def write_manifest(path: Path, entries: list[Entry]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "label", "method", "subject"])
        for entry in entries:
            label = "morph" if entry.is_morph else "bona_fide"
            writer.writerow([Path(entry.path).absolute(), label, entry.method, entry.subject])
    return path


def main(manifest: Path, folder: Path) -> None:
    entries = read_photos(manifest, labelled=True)
    own_people = set(sorted({entry.subject for entry in entries if not entry.is_morph})[1::2])
    own = [entry for entry in entries if not entry.is_morph and entry.subject in own_people]
    others = [entry for entry in entries if own_people.isdisjoint(entry.subject.split("+"))]
    command = ["train", write_manifest(folder / "own.csv", own), "--from", "default", "--output", folder / "adapted"]
    subprocess.run([sys.executable, "-m", "morphscan", *command], check=True)
    morphs = sum(entry.is_morph for entry in others)
    print(f"Adapted on {len(own)} photos; measured on {len(others) - morphs} genuine photos and {morphs} morphs")
    test = write_manifest(folder / "others.csv", others)
    for name, model in (("default", "default"), ("adapted", folder / "adapted")):
        metrics = evaluate(test, folder / f"report-{name}", models=[model], protocols=PROTOCOLS, draws=0, workers=2)
        for protocol in PROTOCOLS:
            eers = {tool: values["eer"] for tool, values in metrics[protocol]["methods"].items()}
            mean = metrics[protocol]["mean"]["eer"]
            print(name, protocol, *(f"{tool} {eer:.1%}" for tool, eer in eers.items()), f"mean {mean:.1%}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
