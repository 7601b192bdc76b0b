import ctypes
import mmap

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax

from tests import reference
from tests.builders import nominal, numeric, python, random_case, table_of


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


@pytest.mark.parametrize("classes", [2, 4])
def test_links_match_scipy_and_one_row_matches_the_batch(classes):
    table, data = random_case(2, 500, 40, 20, classes)
    raw, scores = table.raw_score(data), table.score(data)
    np.testing.assert_allclose(scores, expit(raw) if classes == 2 else softmax(raw, 1), rtol=1e-14)
    np.testing.assert_array_equal([table.score_one(row) for row in data.to_pylist()], scores)


@given(
    st.lists(st.text("aAzZ@[`{ éÉ\0", max_size=40), min_size=1, max_size=30),
    st.sampled_from([pa.string(), pa.large_string(), pa.string_view()]),
)
def test_text_is_matched_on_all_its_bytes(words, kind):
    known = {reference.fold(word) for word in words[::2]} - {""}
    table = table_of([nominal("b", sorted(known))])
    rows = [{"b": word} for word in words * 3]
    np.testing.assert_array_equal(
        table.score({"b": pa.array(words * 3, kind)}), reference.raw_scores(table, rows)
    )


def test_words_that_differ_only_in_the_middle():
    words = [f"prefix--{i:03}--suffix" for i in range(700)]
    table = table_of([nominal("b", words[:600])])
    np.testing.assert_array_equal(
        table.score({"b": words * 4}),
        np.tile(reference.raw_scores(table, [{"b": w} for w in words]), 4),
    )


def _before_a_guard_page(content):
    memory = mmap.mmap(-1, 2 * mmap.PAGESIZE)
    memory[mmap.PAGESIZE - len(content) : mmap.PAGESIZE] = content
    whole = pa.py_buffer(memory)
    assert (
        ctypes.CDLL(None).mprotect(
            ctypes.c_void_p(whole.address + mmap.PAGESIZE), ctypes.c_size_t(mmap.PAGESIZE), 0
        )
        == 0
    )
    return whole.slice(mmap.PAGESIZE - len(content), len(content))


@pytest.mark.parametrize("rows", [1, 7, 16, 33])
@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.string_view(), pa.int8(), pa.float64(), pa.bool_()]
)
def test_nothing_is_read_past_a_buffer(kind, rows):
    is_text = "string" in str(kind)
    values = (["ab", None, "a much longer category"] if is_text else [1, None, 0]) * rows
    array = pa.array(values[-rows:]).cast(kind)
    guarded = pa.Array.from_buffers(
        kind, rows, [b and _before_a_guard_page(b.to_pybytes()) for b in array.buffers()]
    )
    table = table_of([nominal("a", values[:3:2]) if is_text else numeric("a", [0.5])])
    np.testing.assert_array_equal(table.score({"a": guarded}), table.score({"a": array}))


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


def test_a_cpu_without_wide_vectors_gives_the_same_bits():
    table, data = random_case(2, 3000, 70, 40)
    code = (
        "from tests.builders import *; t, d = random_case(2, 3000, 70, 40); "
        "print(t.score(d).tobytes().hex())"
    )
    assert python(code, NUMBA_CPU_NAME="generic") == table.score(data).tobytes().hex()
