"""Run each paper's protocol, and rewrite docs/methods.md: ``python -m benchmarks.reproduce``."""

import argparse
import importlib
import time
from pathlib import Path

import numpy as np

from .compare import seconds

PAPERS = {
    "cmb": "CMB",
    "tsne_svm": "t-SNE + SVM",
    "powell": "Powell vote",
    "stacking": "Response encoding and stacking",
    "xmcnn": "XmCNN",
}
_PAGE = Path(__file__).parent.parent / "docs" / "methods.md"
_MARK = "<!-- written by python -m benchmarks.reproduce -->\n"


def lines(most_rows):
    """Yield the Markdown. A row's time is the work done since the row before."""

    def sized(X, y):
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[:most_rows])
        return X.iloc[rows], y[rows]

    for module, title in PAPERS.items():
        paper = importlib.import_module(f".papers.{module}", __package__)
        yield from (
            "",
            f"### {title}",
            "",
            "| Protocol | Paper | Ours | Time | Likely cause of the gap |",
            "|---|---|---|---|---|",
        )
        started = time.perf_counter()
        for name, theirs, ours, cause in paper.run(sized):
            yield (
                f"| {name} | {theirs} | {ours} | {seconds(time.perf_counter() - started)} | "
                f"{cause} |"
            )
            started = time.perf_counter()


def main():
    """Print the table and, if it was run in full, put it in the page."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, help="a quick check on this many rows, which writes nothing"
    )
    most_rows, table = parser.parse_args().rows, []
    for line in lines(most_rows):
        print(line, flush=True)
        table.append(line)
    if most_rows is None:
        _PAGE.write_text(
            _PAGE.read_text("utf-8").partition(_MARK)[0] + _MARK + "\n".join(table) + "\n", "utf-8"
        )


if __name__ == "__main__":
    main()
