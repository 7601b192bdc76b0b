import re

import numpy as np
import pyarrow as pa
import pytest

from fastcmb import CMBClassifier
from tests.builders import random_case


@pytest.mark.parametrize("classes", [2, 3])
def test_points_sum_to_the_raw_score(classes):
    table, data = random_case(2, 5000, 70, 90, classes)
    points, raw = table.explain(data), table.raw_score(data)
    assert points.column_names == ["a", "b", "c", "d", "a & b", "c & a", "base"]
    np.testing.assert_array_equal(
        sum(column.to_numpy() for column in points.columns), table.positive_scores(raw)
    )
    assert table.explain(data.slice(0, 0)).schema == points.schema


def holds(phrase, row):
    """Read a condition as a person would."""
    if " and " in phrase:
        return all(holds(part, row) for part in re.split(",? and ", phrase))
    if phrase == "every row":
        return True
    name = phrase.split()[0]
    phrase = re.sub(r"(\S+) above (\S+) up to", r"\2 < \1 <=", phrase)
    phrase = re.sub(r"(\S+) from (\S+) to under", r"\2 <= \1 <", phrase)
    phrase = re.sub(r"(\S+) above (\S+) to under", r"\2 < \1 <", phrase)
    phrase = re.sub(r"(\S+) from (\S+) up to", r"\2 <= \1 <=", phrase)
    if row[name] is None:
        return "missing" in phrase or "anything" in phrase
    if isinstance(row[name], str):
        return row[name] in re.split(r" = | in \(|, |\)| or ", phrase)
    parts = [
        part.replace(" = ", " == ") for part in phrase.split(" or ") if re.search("[<=>]", part)
    ]
    return "has a value" in phrase or any(eval(part, {name: row[name]}) for part in parts)


def test_reasons_are_the_largest_rises_and_are_true(table, campaign):
    rows = campaign.slice(0, 300)
    points, reasons = table.explain(rows), table.reasons(rows, top=3)
    means = [
        (term.points[..., 0] * counts.sum(-1)).sum() / counts.sum()
        for term, counts in zip(table.terms, table.profile.terms, strict=True)
    ]
    rises = np.column_stack([column.to_numpy() for column in points.columns[:-1]]) - means
    assert all(pa.types.is_dictionary(kind) for kind in reasons.schema.types)
    for row, rise, given in zip(rows.to_pylist(), rises, reasons.to_pylist(), strict=True):
        for term, phrase in zip(np.argsort(-rise), given.values(), strict=False):
            assert (phrase is None) == (rise[term] <= 1e-11)
            assert phrase is None or (
                holds(phrase, row)
                and all(name in phrase for name in points.column_names[term].split(" & "))
            )


def test_a_reason_names_the_rows_own_category(table, campaign):
    assert "last_outcome = bought" in table.reasons(campaign)["reason_1"].unique().to_pylist()
    with pytest.raises(ValueError, match="top"):
        table.reasons(campaign, 0)


def test_scoring_by_hand_from_the_printed_table(table, campaign):
    lines = [
        re.search(r"^\S*(?: & \S+)? {2,}(\S.*?) {2,}([+-]\d\.\d+)", line)
        for line in str(table).split("\n\n")[0].splitlines()[2:]
    ]
    rows = campaign.slice(0, 200)
    by_hand = [
        sum(float(line[2]) for line in lines if holds(line[1], row)) for row in rows.to_pylist()
    ]
    np.testing.assert_allclose(by_hand, table.raw_score(rows), atol=1e-5)


def test_names_cannot_clash_or_run():
    table = CMBClassifier().fit({"base": [0, 1], "<b>\x1b": ["<i>", "y"]}, [0, 1]).table_
    assert len(set(table.explain({"base": [0], "<b>\x1b": ["y"]}).column_names)) == 3
    assert "\x1b" not in str(table) and "<i>" not in table._repr_html_()
