"""Tables made by hand, and fresh processes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from benchmarks.simulations import outcomes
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


def deep_case(seed, rows, cuts=70, words=40, classes=2, n_terms=12, unit=2.0**-8):
    """Return `random_case` with small terms, whose points are multiples of a unit, and crosses."""
    table, data = random_case(seed, rows, cuts, words, classes)
    random = np.random.default_rng(seed)
    outputs = len(table.base)

    def groups(j, size):
        own = random.integers(0, size, table.features[j].n_bins)
        own = np.roll(np.sort(own), random.integers(-1, 1)) if random.random() < 0.7 else own
        return np.append(own[:-1], size - 1) if random.random() < 0.5 else own

    terms = []
    for _ in range(n_terms):
        key = tuple(random.permutation(4)[: random.integers(2, 5)].tolist())
        shape = random.permutation([2, 2, 4, 4])[: len(key)]
        points = random.integers(-127, 128, (*shape, outputs)) * unit
        terms.append(Term(key, points, tuple(map(groups, key, shape))))
    for key in ((1, 0), (3, 1, 0)):
        own = tuple(np.arange(table.features[j].n_bins) // 2 for j in key)
        listed = np.argwhere(random.random([group[-1] + 1 for group in own]) < 0.6).T
        terms.append(Term(key, random.normal(size=(listed.shape[1] + 1, outputs)), own, listed))
    return table.replace(terms=(*table.terms, *terms)), data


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


def three_ways(rows, seed=0):
    """Rows, outcomes and true chances, where three features matter only together."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 4)), columns=[*"abcd"])
    X["kind"] = random.choice([*"uvwxyz"], rows)
    signs = np.sign(X.a) * np.sign(X.b) * np.where(X.kind.isin([*"uxz"]), 1, -1)
    log_odds = (1.2 * signs + X.c - 1).to_numpy()
    X.loc[random.random(rows) < 0.1, "d"] = np.nan
    return X, outcomes(random, log_odds), expit(log_odds)


def shops(rows, seed=0):
    """The same, where each product has its own odds in each shop."""
    random = np.random.default_rng(seed)
    shop, product = random.integers(0, 200, rows), random.integers(0, 12, rows)
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop], "product": [f"p{i}" for i in product]})
    X["spend"] = random.normal(size=rows)
    log_odds = (
        np.random.default_rng(9).normal(0, 1.2, (200, 12))[shop, product] + X.spend.to_numpy() - 1
    )
    return X, outcomes(random, log_odds), expit(log_odds)
