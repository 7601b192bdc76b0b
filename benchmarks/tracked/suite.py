"""Time, peak memory and AUC of fastcmb, commit by commit."""

import fastcmb
from benchmarks import data
from benchmarks.registry import OURS, SCALE, cases
from fastcmb.scaling.profile import peak_bytes


class Work:
    """Our side of every in-memory case, at a tenth of its size in the peer table."""

    params = [name for name, case in cases().items() if case.group in ("cmb", "scorecard", "folds")]  # noqa: RUF012
    param_names = ("case",)
    timeout = 600
    rounds = 1

    def setup(self, name):
        """Build the case, and run it once to compile."""
        case = cases()[name]
        self.call = case.build(case.sized(SCALE / 10))[OURS]
        self.call()

    def time_call(self, name):
        """Time the call."""
        self.call()

    def track_peak_memory(self, name):
        """Track what the call itself allocates; asv's own peak would be that of the set-up."""
        return peak_bytes(self.call)

    track_peak_memory.unit = "bytes"


class Quality:
    """Five-fold AUC on the bank data."""

    params = ["CMBClassifier", "ScorecardClassifier", "BoostedTableClassifier"]  # noqa: RUF012
    param_names = ("model",)
    timeout = 600

    def track_auc(self, model):
        """Track the mean over the folds."""
        return fastcmb.cross_validate(getattr(fastcmb, model)(), *data.bank()).metrics["auc"]

    track_auc.unit = "AUC"
