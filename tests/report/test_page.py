import os
import re
import shutil
import subprocess

import matplotlib.image
import pyarrow as pa
import pytest

import fastcmb
from fastcmb.report.page import report_html

HOSTILE = "<script>document.title='ran'</script>$\\frac$ 日本"


def test_it_draws_offline_in_chromium_and_runs_no_users_text(campaign, tmp_path):
    browser = shutil.which("chromium") or pytest.skip("chromium is not on the path")
    y = campaign["y"].to_numpy() == "yes"
    rows = campaign.drop_columns("y").append_column(
        HOSTILE, pa.array([HOSTILE if hit else "</td>" for hit in y])
    )
    evaluation = fastcmb.evaluate(
        rows, [HOSTILE if hit else "no" for hit in y], rule=fastcmb.Rule(cost=1, value=9)
    )
    fastcmb.write_report(evaluation, page := tmp_path / "report.html", HOSTILE + " title")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0) + [
        f"--user-data-dir={tmp_path / 'profile'}",
        "--window-size=1200,3200",
    ]
    dom = subprocess.run(
        [browser, *flags, "--dump-dom", f"--screenshot={tmp_path / 'shot.png'}", page.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    ).stdout
    assert " title</title>" in dom and "<script" not in re.sub(r'alt="[^"]*"', "", dom)
    assert dom.index("Use ") < dom.index("<h2>Models") < dom.index("<h2>Features")
    assert set(re.findall(r'(?:src|href)="([a-z]+):', dom)) == {"data"}
    red, green, blue = matplotlib.image.imread(tmp_path / "shot.png")[1500:, :, :3].transpose(
        2, 0, 1
    )
    assert (
        (red > 0.95) & (abs(green - 0.5) < 0.05) & (blue < 0.1)
    ).sum() > 500  # the second model's curves


def test_its_size_does_not_grow_with_the_rows():
    small, large = (
        len(report_html(fastcmb.evaluate(fastcmb.datasets.make_campaign(rows), "y", ["cmb"])))
        for rows in (30_000, 300_000)
    )
    assert large < 1.2 * small


def test_the_plots_stand_alone(campaign, scorecard):
    result = fastcmb.cross_validate(fastcmb.ScorecardClassifier(), campaign, "y")
    for name in ("gain", "lift", "roc", "precision_recall", "calibration", "thresholds", "profit"):
        assert 10 < len(getattr(fastcmb.plots, f"plot_{name}")(result).lines[0].get_xdata()) <= 400
    bars = fastcmb.plots.plot_feature(scorecard, "job")[0].patches
    assert sum(bar.get_height() for bar in bars) == pytest.approx(1)
