import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, settings

from fastcmb import CMBClassifier, ScorecardClassifier, datasets
from fastcmb.cli.main import run

settings.register_profile(
    "quick",
    max_examples=60,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def real():
    """Give the path of a public data file, or skip."""

    def path(name):
        file = Path(os.environ.get("FASTCMB_DATA", "."), name).resolve()
        if not file.exists():
            pytest.skip(f"set FASTCMB_DATA to a folder that holds {name}")
        return file

    return path


@pytest.fixture(scope="session")
def bank(real):
    real("bank-additional-full.csv.gz")
    return datasets.load_bank()


@pytest.fixture(scope="session")
def campaign():
    """Generated rows, with plain strings."""
    table = datasets.make_campaign(20_000)
    return table.cast(
        pa.schema(
            [
                f.with_type(pa.string()) if pa.types.is_dictionary(f.type) else f
                for f in table.schema
            ]
        )
    )


@pytest.fixture(scope="session")
def scorecard(campaign):
    table = ScorecardClassifier().fit(campaign, "y").table_
    assert any(len(term.features) == 2 for term in table.terms)
    return table


@pytest.fixture(scope="session", params=["cmb", "scorecard"])
def table(request, campaign, scorecard):
    return scorecard if request.param == "scorecard" else CMBClassifier().fit(campaign, "y").table_


@pytest.fixture(params=[CMBClassifier, ScorecardClassifier])
def learner(request):
    return request.param


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capfd):
    """Run a command in this process; give its status, output and messages."""

    def call(*words):
        capfd.readouterr()
        status = run([str(word) for word in words])
        return status, *capfd.readouterr()

    return call
