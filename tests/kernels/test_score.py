import ctypes
import mmap
import types
from itertools import pairwise, starmap

import llvmlite.binding
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

import fastcmb
from fastcmb.kernels.planes import BINS_BYTES
from fastcmb.table import planes
from fastcmb.table.layout import for_scoring
from fastcmb.table.parts import Term
from tests import reference
from tests.builders import deep_case, nominal, numeric, python, random_case, table_of

TEXT_TYPES = [pa.string(), pa.large_string(), pa.string_view()]


@given(
    st.integers(0, 999),
    st.sampled_from([0, 1, 15, 16, 17, 300, 2049]),
    st.sampled_from([1, 2, 3, 15, 16, 33, 63, 64, 200]),
    st.sampled_from([1, 14, 31, 62, 90]),
    st.sampled_from([2, 3]),
    st.booleans(),
)
def test_sums_match_the_reference(seed, rows, cuts, words, classes, as_dictionary):
    table, data = random_case(seed, rows, cuts, words, classes)
    expected = reference.raw_scores(table, data.slice(max(rows - 300, 0)).to_pylist())
    if as_dictionary:
        data = data.set_column(3, "b", data["b"].dictionary_encode())
    np.testing.assert_array_equal(table.raw_score(data)[-300:], expected)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("cuts", [3, 60])  # spelled out for every bin, and through maps
def test_terms_over_any_number_of_features(cuts, classes, random, tmp_path):
    table, data = random_case(0, 2100, cuts, 70, classes)
    terms = list(table.terms[1:])
    for key in ((0, 1, 2), (3, 1, 0, 2), (2, 3)):
        groups = tuple(random.integers(0, 3, table.features[j].n_bins) for j in key)
        terms.append(Term(key, random.normal(size=(*[3] * len(key), len(table.base))), groups))
    table.replace(terms=tuple(terms)).save(tmp_path / "a")
    table = fastcmb.load(tmp_path / "a")
    raw = table.raw_score(data)
    np.testing.assert_array_equal(raw[-200:], reference.raw_scores(table, data[-200:].to_pylist()))
    np.testing.assert_array_equal(
        [table.score_one(row) for row in data[:50].to_pylist()], table.score(data[:50])
    )
    np.testing.assert_array_equal(
        np.sum(table.explain(data).columns, 0), table.positive_scores(raw)
    )
    assert "2 deep terms" in str(table)


@given(
    st.integers(0, 999),
    st.sampled_from([1, 127, 129, 2049]),
    st.sampled_from([2, 15, 70, 126, 200]),
    st.sampled_from([3, 15, 126]),
    st.sampled_from([2, 3]),
    st.sampled_from([2.0**-8, 2.0**-13, 0.001]),
)
def test_deep_terms_match_the_reference_on_every_route(seed, rows, cuts, words, classes, unit):
    table, data = deep_case(seed, rows, cuts, words, classes, unit=unit)
    raw = table.raw_score(data)
    last = data.slice(max(rows - 6, 0)).to_pylist()
    np.testing.assert_array_equal(raw[-6:], reference.raw_scores(table, last))
    np.testing.assert_array_equal(list(map(table.score_one, last)), table.score(data)[-6:])
    for by in ("term", "feature"):
        found = np.sum(table.explain(data, by).columns, 0)
        np.testing.assert_array_equal(found, table.positive_scores(raw))


@pytest.mark.parametrize("chunk", [16, 128])  # for AVX2 and for AVX-512, on any CPU
def test_the_byte_layout_holds_the_terms(chunk, monkeypatch):
    monkeypatch.setattr(planes, "chunk_size", lambda: chunk)
    monkeypatch.setattr(planes.planes, "add_planes", types.SimpleNamespace(address=0))
    table, data = deep_case(3, 200, 126, 126)
    table = table.replace(terms=table.terms[4:-2], base=[0])
    layout = for_scoring(table.binner, table.terms, table.base)
    arrays = planes.Planes(layout, [[0]] * (len(layout.terms) - layout.n_large), 1, 0)._arrays
    bins = table.binner.bins(table.binner.frames(data)[0]).astype(int)
    by_slot = {axis["slot"]: bins[axis["feature"]] for axis in layout.axes}
    rows = [np.where(by_slot[slot] == last, -1, by_slot[slot]) for slot, last in arrays["sources"]]

    def pick(start, indices):
        return np.where(indices < 0, 0, arrays["tables"][start + indices % chunk]).astype(int)

    ((_, shift, sums),) = arrays["totals"]
    for term, after in pairwise(arrays["terms"]):
        cells = term["first"]
        for at, cut, rise in arrays["steps"][term["step"] : after["step"]]:
            cells = cells + (rows[at // BINS_BYTES] > cut) * rise
        for at, start, first in arrays["maps"][term["map"] : after["map"]]:
            cells = cells + pick(start, rows[at // BINS_BYTES] - first)
        start = arrays["planes"]["table"][term["plane"]]
        found = sum(pick(start + i, cells % 256 - i) for i in range(0, 64, chunk))
        sums = sums + (found % 256 << shift)
    np.testing.assert_array_equal(sums * 2.0**-40, reference.raw_scores(table, data.to_pylist()))


@pytest.mark.parametrize(
    ("groups", "listed"),
    [
        ([0, 1], [[1, 0], [0, 0]]),
        ([0, 1], [[0, 0], [1, 1]]),
        ([0, 1], [[0, 2], [0, 0]]),
        ([0, 1], [[-1, 0], [0, 0]]),
        ([0, 1], [[0], [0]]),
        ([0, 10**6], [[0, 1], [0, 0]]),
    ],
)
def test_a_damaged_cross_is_refused(groups, listed):
    with pytest.raises(ValueError, match="a cross does not match"):
        Term((0, 1), np.zeros((3, 1)), (groups, [0, 1]), listed)


def test_byte_sums_are_widened_before_they_overflow():
    table, data = random_case(0, 300)
    groups = tuple(np.arange(own.n_bins) % 2 for own in table.features[:3])
    points = np.where(np.arange(8).reshape(2, 2, 2, 1), 255 / 256, 0)
    term = Term((0, 1, 2), points, groups)
    one, many = (table.replace(terms=(term,) * count, base=[0]) for count in (1, 700))
    np.testing.assert_array_equal(many.raw_score(data), 700 * one.raw_score(data))


@pytest.mark.parametrize("classes", [2, 4])
def test_links_match_scipy_and_one_row_matches_the_batch(classes):
    table, data = random_case(2, 500, 40, 20, classes)
    raw, scores = table.raw_score(data), table.score(data)
    np.testing.assert_allclose(scores, expit(raw) if classes == 2 else softmax(raw, 1), rtol=1e-14)
    np.testing.assert_array_equal([table.score_one(row) for row in data.to_pylist()], scores)


@given(
    st.lists(st.text("aAzZ@[`{ éÉ\0", max_size=40), min_size=1, max_size=30),
    st.sampled_from(TEXT_TYPES),
)
def test_text_is_matched_on_all_its_bytes(words, kind):
    known = {reference.fold(word) for word in words[::2]} - {""}
    table = table_of([nominal("b", sorted(known))])
    expected = reference.raw_scores(table, [{"b": word} for word in words])
    np.testing.assert_array_equal(
        table.score({"b": pa.array(words * 200, kind)}), np.tile(expected, 200)
    )


@pytest.mark.parametrize("kind", TEXT_TYPES)
@pytest.mark.parametrize("count", [3, 20, 70, 900])
@pytest.mark.parametrize("length", [2, 8, 13, 16, 17, 127, 128, 140])
def test_remembered_spellings_that_differ_in_one_byte(kind, count, length):
    random = np.random.default_rng(length)
    changes = zip(
        random.integers(0, length, count), random.choice([*"abcdefg\0"], count), strict=True
    )
    words = sorted({"x" * at + byte + "x" * (length - at - 1) for at, byte in changes})
    words += [*(word[:-1] for word in words[:3]), words[0] + "\0", "", None]
    table = table_of([nominal("b", sorted(set(filter(None, words[::2]))))])
    expected = reference.raw_scores(table, [{"b": word} for word in words])
    rows = random.integers(0, len(words), 30_000)
    column = pa.array([words[row] for row in rows], kind)
    np.testing.assert_array_equal(table.score({"b": column[5:]}), expected[rows[5:]])


def test_words_that_differ_only_in_the_middle():
    words = [f"prefix--{i:03}--suffix" for i in range(700)]
    table = table_of([nominal("b", words[:600])])
    np.testing.assert_array_equal(
        table.score({"b": words * 4}),
        np.tile(reference.raw_scores(table, [{"b": w} for w in words]), 4),
    )


def _beside_a_guard_page(content, at_start):
    page = mmap.PAGESIZE
    memory, first = mmap.mmap(-1, 6 * page), page if at_start else 5 * page - len(content)
    memory[first : first + len(content)] = content
    whole = pa.py_buffer(memory)
    for guard in (whole.address, whole.address + 5 * page):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(page), 0) == 0
    return whole.slice(first, len(content))


@pytest.mark.parametrize("at_start", [False, True])
@pytest.mark.parametrize("rows", [1, 7, 16, 33, 48, 320])
@pytest.mark.parametrize("kind", [*TEXT_TYPES, pa.int8(), pa.float64(), pa.bool_()])
def test_nothing_is_read_outside_a_buffer(kind, rows, at_start):
    is_text = "string" in str(kind)
    values = (["ab", None, "a much longer category"] if is_text else [1, None, 0]) * rows
    array = pa.array(values[-rows:]).cast(kind)
    buffers = [b and _beside_a_guard_page(b.to_pybytes(), at_start) for b in array.buffers()]
    table = table_of([nominal("a", values[:3:2]) if is_text else numeric("a", [0.5])])
    table.score({"a": values * 200})  # so that the spellings are remembered
    np.testing.assert_array_equal(
        table.score({"a": pa.Array.from_buffers(kind, rows, buffers)}), table.score({"a": array})
    )


def test_views_into_many_buffers():
    words = [f"a category that is not inline {i}" for i in range(5)]
    table = table_of([nominal("b", words[:4])])
    column = pa.concat_arrays([pa.array(words, pa.string_view()) for _ in range(200)])
    assert len(column.buffers()) > 100
    np.testing.assert_array_equal(table.score({"b": column}), table.score({"b": words * 200}))


def test_garbage_under_nulls_is_ignored():
    table, valid = table_of([nominal("b", ["x", "y"])]), pa.py_buffer(bytes([0b101]))
    indices = pa.Array.from_buffers(
        pa.int32(), 3, [valid, pa.py_buffer(np.array([0, 2**31 - 1, 1], np.int32))]
    )
    views = np.frombuffer(pa.array(["x", "", "y"], pa.string_view()).buffers()[1], np.int32).copy()
    views[4:8] = 2**30
    expected = table.score({"b": ["x", None, "y"]})
    for entries in (["x", "y"], ["x", "y", *map(str, range(99))]):
        np.testing.assert_array_equal(
            table.score({"b": pa.DictionaryArray.from_arrays(indices, entries)}), expected
        )
    column = pa.Array.from_buffers(pa.string_view(), 3, [valid, pa.py_buffer(views)])
    np.testing.assert_array_equal(table.score({"b": column}), expected)


def _has_avx2():
    return llvmlite.binding.get_host_cpu_features().get("avx2", False)


@pytest.mark.parametrize("features", ["", "+avx2"][: 1 + _has_avx2()])
def test_a_cpu_with_narrower_vectors_gives_the_same_bits(features):
    cases = [(2, 3000, 70, 40), (3, 3000, 2, 2), (4, 3000, 5, 5), (5, 3000, 12, 12)]
    code = (
        "from tests.builders import *; "
        f"print([t.score(d).tobytes().hex() for t, d in (deep_case(*c) for c in {cases})])"
    )
    expected = [table.score(data).tobytes().hex() for table, data in starmap(deep_case, cases)]
    assert python(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features) == str(expected)
