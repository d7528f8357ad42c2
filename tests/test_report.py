"""The report's page, and its files for a paper."""

import csv
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pypdfium2
import pytest

from morphscan import MorphscanError, evaluate
from morphscan.evaluation.latex import as_latex
from morphscan.evaluation.tables import Table

LABELS = ["a_b 5% & #1", r"[$x^2$] {\bad} ~"]


def write_scores(path, protocol):
    rows = [("model", "protocol", "path", "label", "method", "score", "my_site & %")]
    for model in LABELS:
        rows += [(model, protocol, n, "bona_fide", "", n, LABELS[n % 2]) for n in range(4)]
        rows += [(model, protocol, n, "morph", LABELS[n % 2], n - 2, "*") for n in range(4, 8)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    evaluate(write_scores(folder / "in_%&.csv", "../50% & up"), folder / "out", draws=20)
    return folder / "out"


def test_the_page_opens_with_the_overview_and_links_to_every_file(report):
    page = (report / "report.html").read_text()
    assert page.index("the worst tool") < page.index("Contents") < page.index("<h2")
    assert (page.count("APCER"), page.count("BPCER")) == (1, 1)
    files = {path.relative_to(report).as_posix() for path in report.glob("*/*")}
    assert set(re.findall(r'href="([^#].*?)"', page)) == files


def test_the_detectors_share_one_det_plot_as_svg_and_pdf(report):
    assert ElementTree.parse(report / "plots/50-up-det.svg").getroot().tag.endswith("svg")
    text = pypdfium2.PdfDocument(report / "plots/50-up-det.pdf")[0].get_textpage().get_text_range()
    assert all(label in text for label in (*LABELS, "BSCER", "MACER"))


def test_latex_escapes_labels():
    latex = as_latex(Table("t", "EER (%)", ["Detector", "a_b"], [[("[R&D]",), ("1.0",)]]), "Data: #1")
    assert r"\caption{EER (\%). Data: \#1.}" in latex
    assert r"Detector & a\_b \\" in latex
    assert r"{[}R\&D{]} & 1.0 \\" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(report, tmp_path):
    tables = "".join(path.read_text() for path in report.glob("tables/*.tex"))
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"", timeout=300
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_a_new_report_replaces_the_old_ones_files_and_no_others(report, tmp_path):
    output = shutil.copytree(report, tmp_path / "out")
    scores = write_scores(tmp_path / "in.csv", "other")
    (output / "tables/mine.tex").write_text("mine")
    with pytest.raises(MorphscanError, match=r"mine\.tex"):
        evaluate(scores, output)
    (output / "tables/mine.tex").rename(output / "tables/notes.txt")
    evaluate(scores, output, draws=0)
    assert not list(output.glob("*/50-up*"))
    assert (output / "tables/notes.txt").read_text() == "mine"
