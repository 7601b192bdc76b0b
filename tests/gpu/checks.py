"""The GPU against the CPU. test_cuda.py runs this under the simulator and on any real GPU."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numba import cuda

import fastcmb
from fastcmb.kernels.cuda.memory import SIMULATED
from fastcmb.kernels.stored import STORED_TYPES
from tests.builders import deep_case, nominal, numeric, random_case, table_of

ROWS = 150 if SIMULATED else 700_000


class Simulated:
    """Host memory that presents itself as a device array."""

    def __init__(self, array):
        self.copy_to_host, self.__cuda_array_interface__ = array.copy, array.__array_interface__
        self._array = array


def send(array):
    return Simulated(array) if SIMULATED else cuda.to_device(array)


def resident(table):
    def column(values):
        if values.type != pa.string():
            return send(values.to_numpy().copy())
        encoded = values.combine_chunks().dictionary_encode()
        return send(encoded.indices.fill_null(-1).to_numpy().copy()), encoded.dictionary

    return dict(zip(table.column_names, map(column, table.columns), strict=True))


@pytest.mark.parametrize(("cuts", "words", "classes"), [(2, 3, 2), (70, 90, 2), (5, 5, 3)])
def test_scores(cuts, words, classes):
    table, data = random_case(2, ROWS, cuts, words, classes)
    np.testing.assert_array_equal(table.raw_score(data, device="cuda"), table.raw_score(data))
    np.testing.assert_allclose(
        table.score(resident(data), device="cuda").copy_to_host(),
        table.score(data),
        rtol=0,
        atol=1e-12,
    )
    assert table.score(data[:0], device="cuda").shape == table.score(data[:0]).shape


@pytest.mark.parametrize("classes", [2, 3])
def test_deep_terms_and_crosses(classes):
    table, data = deep_case(1, 12 if SIMULATED else ROWS, 9, 9, classes, 3)
    np.testing.assert_array_equal(table.raw_score(data, device="cuda"), table.raw_score(data))


def test_more_shared_features_than_slots(random):
    features = [numeric(f"x{j}", [0]) for j in range(66)]
    table = table_of(features, [(j, j + 1, j + 2) for j in range(0, 66, 3)])
    X = random.normal(size=(2, 66))
    np.testing.assert_array_equal(table.score(X, device="cuda"), table.score(X))


def test_a_term_over_four_features():
    table, data = random_case(0, ROWS, 70, 90)
    table = table_of(table.features, [(3, 1, 0, 2)])
    np.testing.assert_array_equal(table.score(data, device="cuda"), table.score(data))


@pytest.mark.parametrize("dtype", [*STORED_TYPES, "bool"])
@pytest.mark.parametrize("order", "CF")
def test_matrices_of_every_type_into_out(dtype, order, random):
    table = table_of([numeric("x0", [0, 50], missing=("7",)), numeric("x1", [0.5, 200])])
    X, out = (
        np.array(random.integers(-9, 99, (40, 2)).astype(dtype), order=order),
        send(np.zeros(40)),
    )
    assert table.score(send(X), out, "cuda") is out
    np.testing.assert_array_equal(out.copy_to_host(), table.score(X))


@pytest.mark.parametrize("place", [resident, lambda table: table], ids=["device", "host"])
@pytest.mark.parametrize(("target", "weight"), [("y", None), ("job", "calls")])
def test_the_fit(place, target, weight, campaign, random):
    data = campaign.take(random.integers(0, len(campaign), ROWS))
    data = data.append_column("huge", [1e15 + data["age"].to_numpy()]).append_column(
        "flag", [np.where(random.random(ROWS) < 0.2, np.nan, data["age"].to_numpy() > 40)]
    )
    data = data.append_column(
        "town", pa.array([f"t{i}" for i in random.integers(0, 60 if SIMULATED else 5000, ROWS)])
    )
    expected = fastcmb.CMBClassifier(missing_values=[35]).fit(data, target, weight)
    found = fastcmb.CMBClassifier(missing_values=[35], device="cuda").fit(
        place(data), target, weight
    )
    assert [(f.name, f.kind) for f in found.table_.features] == [
        (f.name, f.kind) for f in expected.table_.features
    ]
    np.testing.assert_allclose(
        found.predict_proba(place(data)), expected.predict_proba(data), atol=1e-9
    )
    np.testing.assert_allclose(
        found.table_.profile.features[0], expected.table_.profile.features[0]
    )


def test_a_table_too_large_for_shared_memory_and_integer_labels(random):
    codes, y, words = (
        random.integers(0, 3000, ROWS),
        random.integers(3, 5, ROWS),
        [f"w{i}" for i in range(3000)],
    )
    found = fastcmb.CMBClassifier(nominal=["a"], device="cuda").fit(
        {"a": (send(codes), words)}, send(y)
    )
    assert (
        found.table_.features
        == fastcmb.CMBClassifier(nominal=["a"])
        .fit({"a": np.array(words)[codes]}, y)
        .table_.features
    )
    assert found.classes_.tolist() == [3, 4]


def test_the_command_line(cli, campaign, tmp_path):
    model = tmp_path / "m.json"
    pq.write_table(campaign[:100], data := tmp_path / "a.parquet")
    assert (
        cli(
            "fit",
            data,
            "--target",
            "y",
            "--model",
            "cmb",
            "--device",
            "cuda",
            "-o",
            model,
        )[0]
        == 0
    )
    gpu, cpu = (cli("score", model, data, "--device", device) for device in ("cuda", "cpu"))
    assert gpu[1] == cpu[1] and gpu[2].splitlines()[1:] == cpu[2].splitlines()[1:]


def test_a_table_without_features():
    assert (
        table_of([]).score(pa.table({"a": [1, 2]}), device="cuda").tolist()
        == [table_of([]).base[0]] * 2
    )


def test_bad_input_is_named():
    table, column = table_of([nominal("a", ["x"])]), send(np.zeros(3))
    with pytest.raises(TypeError, match="codes and their values"):
        table.score({"a": column}, device="cuda")
    with pytest.raises(TypeError, match='device="cuda"'):
        table.score({"a": column})
    with pytest.raises(ValueError, match="not negative"):
        fastcmb.CMBClassifier(device="cuda").fit(
            {"a": column}, send(np.arange(3)), send(-np.ones(3))
        )


if not SIMULATED:  # Python's integers cannot overflow, so only real hardware can fail this

    def test_rows_past_two_to_the_31():
        x = np.zeros(2**31 + 1000, np.int8)
        x[-500:] = 1
        model = fastcmb.CMBClassifier(device="cuda").fit({"a": (column := send(x))}, column)
        assert (
            model.table_.score({"a": column}, device="cuda")[-501:].copy_to_host().round().sum()
            == 500
        )
