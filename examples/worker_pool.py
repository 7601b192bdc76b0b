"""Score many files in worker processes: ``python worker_pool.py MODEL OUT_FOLDER FILE...``."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import fastcmb


def score(model, path, output):
    """Score one file on one thread, since the pool already fills the cores."""
    return fastcmb.score_file(model, path, output, n_jobs=1).rows


if __name__ == "__main__":
    model, folder, *paths = sys.argv[1:]
    outputs = [Path(folder, f"{i:04}-{Path(path).stem}.parquet") for i, path in enumerate(paths)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        print(sum(pool.map(score, [model] * len(paths), paths, outputs)), "rows scored")
