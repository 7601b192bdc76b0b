"""The peers, each given the input that suits it best and the same threads as fastcmb."""

import functools
import operator

import numpy as np
import pyarrow as pa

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


def catboost(categories=None, trees=None):
    """Return CatBoost at its defaults, with one-hot coding up to 64 levels."""
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        trees,
        cat_features=categories,
        one_hot_max_size=64,
        thread_count=THREADS,
        verbose=0,
        allow_writing_files=False,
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


def polars_scorers(table, rows):
    """Return calls that compute a two-class CMB table's formula on each Polars engine.

    The formula is spared the branches for ties and missing values, so the rows may have none.
    """
    import polars as pl

    frame = pl.from_arrow(rows.select(table.feature_names), rechunk=True)
    base, votes = table.base[0], []
    for term in table.terms:
        feature, points = table.features[term.features[0]], term.points[:, 0]
        column = pl.col(feature.name)
        if feature.cuts is None:
            if frame.schema[feature.name] != pl.String:
                frame = frame.with_columns(
                    column.cast(pl.Enum([word for group in feature.categories for word in group]))
                )
            fewest = min(range(len(feature.categories)), key=lambda i: len(feature.categories[i]))
            words, low, high = feature.categories[fewest], points[1 - fewest], points[fewest]
            wins = column == words[0] if len(words) == 1 else column.is_in(words)
        else:
            wins, low, high = column > feature.cuts[-1], points[0], points[-2]
        votes.append(wins * (high - low))
        base += low
    query = frame.lazy().select(functools.reduce(operator.add, votes) + base)
    np.testing.assert_allclose(query.collect().to_series().to_numpy(), table.score(rows), atol=1e-9)
    return {
        f"Polars ({engine})": functools.partial(query.collect, engine=engine)
        for engine in ("in-memory", "streaming")
    }
