"""The CUDA kernels against copy bandwidth, CuPy and the CPU: ``python -m benchmarks.gpu``.

It needs the ``cuda`` extra, and CuPy on real hardware. Under the simulator it only shows that
the benchmark runs.
"""

import argparse
import functools

import numpy as np
import pyarrow as pa

import fastcmb
from fastcmb.scaling.workloads import best_time
from fastcmb.table.gpu import on_gpu

from . import data
from .compare import head, row, seconds

_HOST_ROWS = 20_000_000


class _Simulated(np.ndarray):
    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__


def _formula(xp, table, columns):
    """Return a two-class CMB table's formula in array operations, spared ties and gaps."""
    steps = []
    for term in table.terms:
        feature, points = table.features[term.features[0]], term.points[:, 0]
        column = columns[feature.name]
        if feature.cuts is None:
            by_code = xp.asarray(
                points[
                    [
                        feature.bins_by_code[feature.spec.code_of(word)]
                        for word in column[1].to_pylist()
                    ]
                ]
            )
            steps.append(functools.partial(by_code.take, column[0]))
        else:
            steps.append(
                lambda x=column, cut=feature.cuts[-1], p=points: xp.where(x > cut, p[-2], p[0])
            )

    def run():
        total = steps[0]() + table.base[0]
        for step in steps[1:]:
            total += step()
        return total

    return run


def main():
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000_000)
    rows = parser.parse_args().rows
    on_gpu("cuda")
    from numba import cuda

    from fastcmb.kernels.cuda.memory import SIMULATED

    xp = np if SIMULATED else __import__("cupy")
    print(
        "Simulated: these times mean nothing.\n"
        if SIMULATED
        else f"{cuda.get_current_device().name}\n"
    )

    def send(values):
        array = xp.resize(xp.asarray(np.asarray(values)), rows)
        return array.view(_Simulated) if SIMULATED else array

    def timed(call):
        return best_time(
            lambda: (call(), cuda.synchronize()), 0 if SIMULATED else 1, warm=SIMULATED
        )

    X, y = data.bank(min(rows, _HOST_ROWS))
    chunks = {name: X[name].chunk(0) for name in X.column_names}
    columns = {
        name: (send(c.indices), c.dictionary) if pa.types.is_dictionary(c.type) else send(c)
        for name, c in chunks.items()
    }
    labels, out, other = send(y), send([0.0]), send([0.0])
    bandwidth = 2 * out.nbytes / timed(lambda: xp.copyto(other, out))
    size = {
        name: (column[0] if isinstance(column, tuple) else column).nbytes
        for name, column in columns.items()
    }
    print(f"Copy bandwidth, reads plus writes: {bandwidth / 1e9:,.0f} GB/s\n")
    head("Work", "Rows", "Time", "Against", "Result", "Target")
    tables = {
        name: learner().fit(*data.bank()).table_
        for name, learner in (
            ("CMB", fastcmb.CMBClassifier),
            ("Scorecard", fastcmb.ScorecardClassifier),
        )
    }
    for (name, table), target in zip(tables.items(), ("60%", "30%"), strict=True):
        taken, moved = (
            timed(functools.partial(table.score, columns, out, "cuda")),
            out.nbytes + sum(map(size.get, table.feature_names)),
        )
        row(
            f"{name} score, on the device",
            f"{rows:,}",
            seconds(taken),
            "copy bandwidth",
            f"{moved / taken / bandwidth:.0%}",
            target,
        )
        if name == "CMB":
            formula = _formula(xp, table, columns)
            assert float(abs(formula() - out).max()) < 1e-9
            row("", "", "", "CuPy", f"{timed(formula) / taken:.1f}x", "3x")
        gpu, cpu = (
            timed(functools.partial(table.score, X, None, device)) for device in ("cuda", "cpu")
        )
        row(
            f"{name} score, from the host",
            f"{len(y):,}",
            seconds(gpu),
            "the CPU engine",
            f"{cpu / gpu:.2f}x",
            "",
        )
    taken = timed(lambda: fastcmb.CMBClassifier(device="cuda").fit(columns, labels))
    row(
        "CMB fit, on the device",
        f"{rows:,}",
        seconds(taken),
        "copy bandwidth",
        f"{(sum(size.values()) + labels.nbytes) / taken / bandwidth:.0%}",
        "30%",
    )
    gpu, cpu = (
        timed(functools.partial(fastcmb.CMBClassifier(device=device).fit, X, y))
        for device in ("cuda", "cpu")
    )
    row(
        "CMB fit, from the host",
        f"{len(y):,}",
        seconds(gpu),
        "the CPU engine",
        f"{cpu / gpu:.2f}x",
        "",
    )


if __name__ == "__main__":
    main()
