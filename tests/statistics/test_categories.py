import unicodedata
from collections import Counter, defaultdict

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from fastcmb.columns.options import FeatureOptions
from fastcmb.statistics.categories import categories_of
from fastcmb.statistics.summary import combine
from fastcmb.statistics.survey import Batch, survey
from tests import reference

WORDS = st.builds(
    str.__add__, st.sampled_from(["", "eight b ", "Eight B "]), st.text("aAZ[ éÉ\0", max_size=3)
)


def plain_categories(words, groups, exact):
    spellings, weights = defaultdict(Counter), defaultdict(lambda: [0, 0])
    for word, group in zip(words, groups, strict=True):
        if key := unicodedata.normalize("NFD", word.strip()) if exact else reference.fold(word):
            spellings[key][word] += 1
            weights[key][group] += 1
    commonest = [
        min((-count, word.strip(" ")) for word, count in spellings[key].items())[1]
        for key in sorted(spellings)
    ]
    return commonest, [weights[key] for key in sorted(weights)]


@given(st.lists(st.tuples(WORDS, WORDS, st.integers(0, 1)), min_size=2, max_size=70), st.booleans())
def test_spellings_merge_as_in_plain_python(rows, exact):
    first, second, groups = map(list, zip(*rows, strict=True))
    table, labels = pa.table({"a": first, "x": groups, "b": second}), pa.array(groups, pa.int32())
    halves = (slice(len(rows) // 2), slice(len(rows) // 2, None))
    parts = [
        survey([Batch(table[at], labels[at])], FeatureOptions(exact=exact), labels=[0, 1])
        for at in halves
    ]
    summary = combine(parts[0] + parts[1])
    for j, words in ((0, first), (2, second)):
        at = slice(*summary.bounds[j : j + 2])
        spellings = summary.spellings[at]
        found = categories_of(summary.specs[j], spellings, summary.weights[at], len(rows), ())
        assert (found.words, found.weights.tolist()) == plain_categories(words, groups, exact)
