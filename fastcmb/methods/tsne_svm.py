"""t-SNE followed by a support vector machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from fastcmb.columns.frames import Frame, parts_of
from fastcmb.kernels import threads
from fastcmb.kernels.lanes import LANES
from fastcmb.kernels.placement import TILE, place_rows, rbf_sums
from fastcmb.learners.base import check_range, estimator
from fastcmb.learners.scorecard.classifier import ScorecardClassifier
from fastcmb.methods.balance import hold_out
from fastcmb.methods.base import Calibration, PreparedClassifier

_MOST_ROWS = 250_000  # for the scorecard and the calibration
_CALIBRATION_SHARE = 0.15
_FEWEST_KEPT = 200  # a very rare class does not cut the others down below this
_TASK_ROWS = 256
_LOGGED_EVERY = 25


@estimator
class TSNESVMClassifier(PreparedClassifier):
    """Undersample, embed in two dimensions with t-SNE, and separate with an RBF SVM.

    A new row is placed at the median of its nearest training rows. Probabilities are calibrated
    on rows held out of the fit, at the real class balance.

    Parameters
    ----------
    features : {"points", "dummies"}, default="points"
        Embed each term's scorecard points, or the paper's standardised dummies.
    max_samples : int, default=6000
        The most rows to embed.
    perplexity : float, default=30
    n_iter : int, default=300
        The t-SNE iterations; the first third exaggerates the clusters.
    gamma, C : float
        The SVM's, on the standardised embedding.
    n_neighbors : int, default=10
    random_state : int, default=0
    ordinal, nominal, numeric, missing_values, exact_categories, decimal, date_format, n_jobs
        As in `CMBClassifier`.

    Attributes
    ----------
    embedding_, embedded_classes_ : ndarray
        The embedded rows, and each one's position in ``classes_``.
    kl_divergence_ : dict
        The KL divergence by iteration.
    """

    features: str = "points"
    max_samples: int = 6000
    perplexity: float = 30
    n_iter: int = 300
    gamma: float = 15
    C: float = 1
    n_neighbors: int = 10

    def _fit(self, frames: Sequence[Frame], truth: np.ndarray, seed: int) -> None:
        if self.features not in ("points", "dummies"):
            raise ValueError(f"features must be 'points' or 'dummies', not {self.features!r}")
        check_range("max_samples", self.max_samples, 2 * len(self.classes_), 1e6)
        for name, least in {"perplexity": 1, "n_iter": 3, "n_neighbors": 1, "gamma": 1e-9}.items():
            check_range(name, getattr(self, name), least, 1e6)
        random = np.random.default_rng(seed)
        if len(truth) > _MOST_ROWS:
            _, rows = hold_out(truth, _MOST_ROWS / len(truth), seed)
        else:
            rows = np.arange(len(truth))
        values = self._sampled(frames, rows)
        truth = truth[rows]
        train, held = hold_out(truth, _CALIBRATION_SHARE, seed)
        self._scorecard = None
        if self.features == "points" and values.shape[1]:
            learner = ScorecardClassifier(
                nominal=self.preparation_.categories, random_state=seed, n_jobs=self.n_jobs
            )
            self._scorecard = learner.fit(values[train], truth[train]).table_
        counts = np.bincount(truth[train])
        each = min(max(counts.min(), _FEWEST_KEPT), int(self.max_samples) // len(counts))
        by_class = [train[truth[train] == k] for k in range(len(counts))]
        drawn = [random.choice(own, min(each, len(own)), replace=False) for own in by_class]
        chosen = random.permutation(np.concatenate(drawn))  # equally near rows are taken in order
        known = self._space(values[chosen])
        self.embedded_classes_ = truth[chosen]
        self._embed(known, random)
        tiles = np.resize(known, (-(-len(known) // TILE), TILE, known.shape[1]))
        self._tiles = np.ascontiguousarray(tiles.swapaxes(1, 2)).reshape(len(tiles), -1)
        self._machines = []
        for k in range(len(self.classes_) == 2, len(self.classes_)):
            svm = SVC(C=self.C, gamma=self.gamma).fit(self.embedding_, self.embedded_classes_ == k)
            vectors = np.vstack([svm.support_vectors_.T, svm.dual_coef_])
            vectors = np.pad(vectors, [(0, 0), (0, -vectors.shape[1] % LANES)])
            self._machines.append((np.ascontiguousarray(vectors), svm.intercept_[0]))
        self._calibration = Calibration(self.margins(self._place(values[held])), truth[held])

    def _sampled(self, frames: Sequence[Frame], rows: np.ndarray) -> np.ndarray:
        """Read some rows, a block at a time."""
        parts = []
        done = 0
        for block in (part for frame in frames for part in parts_of(frame, 1 << 16)):
            first, last = np.searchsorted(rows, [done, done + block.num_rows])
            parts.append(self._values(block)[rows[first:last] - done])
            done += block.num_rows
        return np.concatenate(parts)

    def _space(self, values: np.ndarray) -> np.ndarray:
        """Return the rows in the space that is embedded."""
        if self._scorecard is None:
            return np.ascontiguousarray(self.preparation_.dummies(values, standardise_all=True))
        table = self._scorecard
        points = []
        for label in table.classes if len(table.base) > 1 else [None]:
            explained = table.explain(values, label=label, n_jobs=self.n_jobs)
            points += explained.columns[: max(len(table.terms), 1)]
        return np.ascontiguousarray(np.stack(points, 1, dtype=np.float32))

    def _embed(self, known: np.ndarray, random: np.random.Generator) -> None:
        import openTSNE

        history: list[float] = []
        steps = int(self.n_iter)
        early = steps // 3
        # A little noise parts equal rows, and gives a single column a second direction.
        padded = np.pad(known, [(0, 0), (0, 2)])
        jittered = padded + random.normal(0, 1e-4, padded.shape)
        embedding = np.array(jittered[:, :2])
        if len(known) > 3:
            tsne = openTSNE.TSNE(
                perplexity=min(self.perplexity, (len(known) - 1) / 3),
                early_exaggeration_iter=early,
                n_iter=steps - early,
                theta=0.8,
                neighbors="exact",
                negative_gradient_method="bh",
                callbacks=lambda _, divergence, __: history.append(float(divergence)),
                callbacks_every_iters=_LOGGED_EVERY,
                n_jobs=threads.thread_count(self.n_jobs) if len(known) > 1000 else 1,
                random_state=int(random.integers(2**31)),
            )
            embedding = np.array(tsne.fit(jittered))
        logged = [
            *range(_LOGGED_EVERY, early + 1, _LOGGED_EVERY),
            *range(early + _LOGGED_EVERY, steps + 1, _LOGGED_EVERY),
        ]
        self.kl_divergence_ = dict(zip(logged, history, strict=False))
        self.embedding_ = np.ascontiguousarray((embedding - embedding.mean(0)) / embedding.std(0))

    def _in_parallel(self, work: Any, rows: int) -> None:
        tasks = threads.split(rows, -(-rows // _TASK_ROWS) or 1)
        threads.run(lambda task: work(slice(*task)), tasks, threads.thread_count(self.n_jobs))

    def _place(self, values: np.ndarray) -> np.ndarray:
        rows = self._space(values)
        places = np.empty((len(values), 2))
        k = min(int(self.n_neighbors), max(len(self.embedding_) // (2 * len(self.classes_)), 1))

        def work(at: slice) -> None:
            scratch = np.empty(k), np.empty(k, np.int64), np.empty(TILE, np.float32)
            place_rows(rows[at], self._tiles, self.embedding_, *scratch, places[at])

        self._in_parallel(work, len(rows))
        return places

    def margins(self, places: np.ndarray) -> np.ndarray:
        """Return the SVM's decision values at points of the embedding, a column a machine."""
        places = np.ascontiguousarray(places, float).reshape(-1, 2)
        sums = np.empty((len(self._machines), len(places)))

        def work(at: slice) -> None:
            for (vectors, intercept), out in zip(self._machines, sums, strict=True):
                scratch = np.empty(vectors.shape[1])
                rbf_sums(places[at], vectors, float(self.gamma), scratch, out[at])
                out[at] += intercept

        self._in_parallel(work, len(places))
        return sums.T

    def embed(self, X: Any) -> np.ndarray:
        """Return each row's place in the embedding."""
        check_is_fitted(self)
        places = (self._place(self._values(block)) for block in self._blocks(X))
        return np.concatenate([np.empty((0, 2)), *places])

    def _probabilities(self, frame: Frame) -> np.ndarray:
        return self._calibration(self.margins(self._place(self._values(frame))))
