"""The peers, each given the input that suits it best and the same threads as fastcmb."""

import functools
import operator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastcmb.columns import storage
from fastcmb.kernels.threads import thread_count

THREADS = thread_count()


def matrix(table, dtype=np.float64):
    """Return a ready matrix in row order: numbers as they are, categories as codes."""
    out = np.empty((table.num_rows, table.num_columns), dtype)
    for j, column in enumerate(table.combine_chunks().columns):
        values = column.chunk(0)
        out[:, j] = (values.indices if pa.types.is_dictionary(values.type) else values).to_numpy(
            zero_copy_only=False
        )
    return out


def coded(table):
    """List the positions of a table's dictionary columns."""
    return [j for j, kind in enumerate(table.schema.types) if pa.types.is_dictionary(kind)]


def lightgbm():
    """Return LightGBM at its defaults."""
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=THREADS, verbose=-1)


def catboost(frame=None, trees=None):
    """Return CatBoost at its defaults, for a matrix or a pandas table with categorical text."""
    from catboost import CatBoostClassifier

    text = None if frame is None else tuple(frame.select_dtypes("category"))
    return CatBoostClassifier(
        trees, cat_features=text, thread_count=THREADS, verbose=0, allow_writing_files=False
    )


def without_gaps(frame):
    """Give missing categories a name, as CatBoost needs."""
    text = [name for name in frame.select_dtypes("category") if frame[name].hasnans]
    return frame.assign(
        **{name: frame[name].cat.add_categories("(missing)").fillna("(missing)") for name in text}
    )


def ebm():
    """Return the explainable boosting machine at its defaults."""
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(n_jobs=THREADS)


def encoded(classifier):
    """Put the cheapest encoder of a raw pandas table in front of a classifier."""
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    encoder = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    text = (encoder, make_column_selector(dtype_exclude="number"))
    return make_pipeline(make_column_transformer(text, remainder="passthrough"), classifier)


def tree_scorers(train, labels, rows):
    """Return calls that score ``rows`` with 100 trees: LightGBM and CatBoost on ready matrices."""
    booster = lightgbm().fit(matrix(train), labels, categorical_feature=coded(train)).booster_
    # CatBoost is fastest on float32 in column order with no categorical features declared.
    forest = catboost(trees=100).fit(matrix(train), labels)
    by_row, by_column = matrix(rows), np.asfortranarray(matrix(rows, np.float32))
    return {
        "LightGBM": lambda: booster.predict(by_row, num_threads=THREADS),
        "CatBoost": lambda: forest.predict_proba(by_column, thread_count=THREADS),
    }


def polars_formula(table):
    """Write a two-class CMB table as a Polars expression, spared the branches for ties and gaps."""
    import polars as pl

    base, votes = table.base[0], []
    for term in table.terms:
        feature, points = table.features[term.features[0]], term.points[:, 0]
        column = pl.col(feature.name)
        if feature.cuts is None:
            fewest = min(range(len(feature.categories)), key=lambda i: len(feature.categories[i]))
            words, low, high = feature.categories[fewest], points[1 - fewest], points[fewest]
            wins = column == words[0] if len(words) == 1 else column.is_in(words)
        else:
            wins, low, high = (
                column > (*feature.cuts, 0)[-1 - bool(feature.cuts)],
                points[0],
                points[-2],
            )
        votes.append(wins * (high - low))
        base += low
    return (
        functools.reduce(operator.add, votes) if len(votes) < 100 else pl.sum_horizontal(votes)
    ) + base


def polars_scorers(table, rows):
    """Return calls that compute that formula on each Polars engine, with dictionaries as enums."""
    import polars as pl

    frame = pl.from_arrow(rows.select(table.feature_names), rechunk=True)
    enums = {
        f.name: pl.Enum([word for group in f.categories for word in group])
        for f in table.features
        if f.cuts is None and frame.schema[f.name] != pl.String
    }
    query = frame.cast(enums).lazy().select(polars_formula(table))
    np.testing.assert_allclose(query.collect().to_series().to_numpy(), table.score(rows), atol=1e-9)
    return {
        f"Polars ({engine})": functools.partial(query.collect, engine=engine)
        for engine in ("in-memory", "streaming")
    }


def compiled_trees(booster, path):
    """Compile a LightGBM model to machine code with tl2cgen; return its scoring function."""
    import tl2cgen
    import treelite

    tl2cgen.export_lib(
        treelite.frontend.from_lightgbm(booster),
        "gcc",
        path,
        {"quantize": 1, "parallel_comp": THREADS},
    )
    predictor = tl2cgen.Predictor(path, nthread=THREADS)
    return lambda rows: predictor.predict(tl2cgen.DMatrix(np.ascontiguousarray(rows, np.float64)))


def codes_matrix(source, known):
    """Turn any table into a float32 matrix in column order, by the quickest general route.

    ``known`` holds each text column's categories; without them, codes are made afresh.
    """
    if isinstance(source, np.ndarray):
        return source
    table = pa.table(source)
    out = np.empty((table.num_columns, table.num_rows), np.float32)
    for row, name, column in zip(out, table.column_names, table.columns, strict=True):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        if pa.types.is_dictionary(column.type):
            codes = (
                pc.index_in(column.dictionary.cast(pa.string()), known[name]).cast(pa.float32())
                if known
                else None
            )
            column = codes.take(column.indices) if known else column.indices
        elif storage.is_text(column.type):
            column = (
                pc.index_in(column.cast(pa.string()), known[name])
                if known
                else column.dictionary_encode().indices
            )
        row[:] = column.to_numpy(zero_copy_only=False)
    return out.T
