"""Tables made by hand, and fresh processes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from fastcmb import VoteTable
from fastcmb.columns.features import Feature
from fastcmb.columns.spec import ColumnSpec
from fastcmb.table.parts import Term

ROOT = Path(__file__).parent.parent


def table_of(features, pairs=(), classes=2, link="identity", seed=0):
    """Give features, and some sets of them, random points."""
    random, outputs = np.random.default_rng(seed), 1 if classes == 2 else classes
    keys = [*((j,) for j in range(len(features))), *pairs]
    terms = tuple(
        Term(key, random.normal(size=(*(features[j].n_bins for j in key), outputs))) for key in keys
    )
    return VoteTable(
        tuple(range(classes)), 1, link, random.normal(size=outputs), tuple(features), terms
    )


def numeric(name, cuts, **options):
    return Feature(ColumnSpec(name, **options), tuple(map(float, cuts)))


def nominal(name, words, **options):
    return Feature.finest(ColumnSpec(name, "nominal", tuple(words), **options))


def random_case(seed, rows, cuts=5, words=5, classes=2, link="logistic"):
    """Return a table with pairs, and rows with nulls, NaN, cut values and unseen categories."""
    random = np.random.default_rng(seed)
    edges = np.sort(random.choice(np.arange(-300, 300) / 4, cuts, replace=False))
    names = [f"w{i}" + "x" * int(random.integers(0, 40)) for i in range(words)]
    features = [
        numeric("a", edges),
        nominal("b", names),
        numeric("c", edges[:2]),
        numeric("d", edges[:1]),
    ]
    pool = [
        *edges,
        *np.nextafter(edges, np.inf),
        *np.nextafter(edges, -np.inf),
        np.nan,
        np.inf,
        -np.inf,
        None,
    ]
    spellings = [*names, *(f" {name.upper()}" for name in names), "new", "", None]
    data = {
        name: pa.array([pool[i] for i in random.integers(0, len(pool), rows)], pa.float64())
        for name in "acd"
    }
    data["b"] = pa.array(
        [spellings[i] for i in random.integers(0, len(spellings), rows)], pa.string()
    )
    return table_of(features, [(0, 1), (2, 0)][: seed % 3], classes, link, seed), pa.table(data)


def python(code, cwd=ROOT, **environment):
    """Run code in a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | environment,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def contacts(day, rows=20_000, seed=0):
    """Customers on a day, who respond more if they were contacted in the three weeks before."""
    random = np.random.default_rng(seed)
    days = np.where(random.random(rows) < 0.05, np.nan, random.integers(1, 182, rows))
    spend = random.lognormal(4, 0.5, rows).round(2)
    y = random.logistic(size=rows) < 1.5 * (days <= 21) + np.log(spend) - 5.9
    hours = pd.to_timedelta(24 * days - random.integers(0, 24, rows), "h")
    day = pd.Timestamp(day)
    return pd.DataFrame({"last_contact": day - hours, "spend": spend, "day": day, "y": y})
