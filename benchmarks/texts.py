"""Time and memory for reading a text, finding 20 phrases, filling it and drawing source.html."""

import tempfile
import time
import tracemalloc
from pathlib import Path

from pytest_claims import ClaimError, Session, recorded
from pytest_claims.reports import fill, pages
from pytest_claims.texts.source import SourceText

PARAGRAPHS = {
    "paper.md": (
        "## Part NUMBER\n\nOur *method* gains <!-- claim: gain -->?<!-- /claim --> over "
        "[the baseline](a.md), in run NUMBER. <!-- A note. -->\nIt is `quick`, and it holds on "
        "every data set that we tried.\n\n- one\n- two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
    ),
    "paper.tex": (
        "\\section{Part NUMBER}\nOur \\emph{method} gains \\claim{gain}{?} over the "
        "baseline~\\cite{a}, in run NUMBER. % A note.\nIt is $\\lambda$ times as quick, and it "
        "holds on every data set that we tried.\n\\begin{tabular}{ll}1 & 2\\\\\\end{tabular}\n\n"
    ),
}
PAST_A_LIMIT = {"deep.tex": "{" * 2**21, "deep.md": ">" * 2**21, "large.md": "a" * 21 * 2**20}


def work(path: Path) -> None:
    with Session(source=path) as session:
        phrases = [f"in run {number}." for number in range(20)]
        session.claim("It gains.", cites=phrases).measure(recorded([1, 2, 4]), label="gain")
    fill.filled_files(session.record, [path])
    pages.source_page(session.record, SourceText(path))


def main(folder: Path) -> None:
    for name, paragraph in PARAGRAPHS.items():
        for kilobytes in (20, 200, 2000):
            count = 1000 * kilobytes // len(paragraph)
            text = "".join(paragraph.replace("NUMBER", str(n)) for n in range(count))
            (path := folder / name).write_text(text)
            start = time.process_time()
            work(path)
            seconds = time.process_time() - start
            path.write_text(text + "\n")  # an unchanged file would not be read again
            tracemalloc.start()
            SourceText(path)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"{name}, {kilobytes} kB: {seconds:.2f} s; reading peaks at {peak:.1f} MB")
    for name, text in PAST_A_LIMIT.items():
        (path := folder / name).write_text(text)
        start = time.process_time()
        try:
            SourceText(path)
        except ClaimError:
            print(f"{name}: refused in {time.process_time() - start:.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
