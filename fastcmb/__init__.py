"""fastcmb tells marketing and retention teams whom to call.

Names load on first use, so scoring a saved table imports no learner and no plotting library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastcmb.evaluation.comparison import evaluate as evaluate
    from fastcmb.evaluation.comparison import evaluate_saved as evaluate_saved
    from fastcmb.evaluation.cross_validation import cross_validate as cross_validate
    from fastcmb.evaluation.curve import Curve as Curve
    from fastcmb.evaluation.decisions import Rule as Rule
    from fastcmb.evaluation.leaks import check_leaks as check_leaks
    from fastcmb.files.options import ReadOptions as ReadOptions
    from fastcmb.jobs.evaluating import evaluate_file as evaluate_file
    from fastcmb.jobs.fitting import fit_file as fit_file
    from fastcmb.jobs.scoring import BrokenFeedError as BrokenFeedError
    from fastcmb.jobs.scoring import score_file as score_file
    from fastcmb.learners.cmb.classifier import CMBClassifier as CMBClassifier
    from fastcmb.learners.scorecard.classifier import ScorecardClassifier as ScorecardClassifier
    from fastcmb.methods.powell import PowellVotingClassifier as PowellVotingClassifier
    from fastcmb.methods.response_encoding import ResponseEncoder as ResponseEncoder
    from fastcmb.methods.stacking import BootstrapStackingClassifier as BootstrapStackingClassifier
    from fastcmb.methods.subset_voting import SubsetVotingClassifier as SubsetVotingClassifier
    from fastcmb.methods.tsne_svm import TSNESVMClassifier as TSNESVMClassifier
    from fastcmb.methods.xmcnn import XmCNNClassifier as XmCNNClassifier
    from fastcmb.report.page import write_report as write_report
    from fastcmb.scaling.profile import profile_scaling as profile_scaling
    from fastcmb.table.vote_table import VoteTable as VoteTable
    from fastcmb.table.vote_table import load as load

__version__ = "0.3.0"

_HOMES = {
    "CMBClassifier": "learners.cmb.classifier",
    "ScorecardClassifier": "learners.scorecard.classifier",
    "TSNESVMClassifier": "methods.tsne_svm",
    "PowellVotingClassifier": "methods.powell",
    "ResponseEncoder": "methods.response_encoding",
    "BootstrapStackingClassifier": "methods.stacking",
    "XmCNNClassifier": "methods.xmcnn",
    "SubsetVotingClassifier": "methods.subset_voting",
    "profile_scaling": "scaling.profile",
    "VoteTable": "table.vote_table",
    "load": "table.vote_table",
    "cross_validate": "evaluation.cross_validation",
    "evaluate": "evaluation.comparison",
    "evaluate_saved": "evaluation.comparison",
    "check_leaks": "evaluation.leaks",
    "Rule": "evaluation.decisions",
    "Curve": "evaluation.curve",
    "write_report": "report.page",
    "ReadOptions": "files.options",
    "fit_file": "jobs.fitting",
    "score_file": "jobs.scoring",
    "BrokenFeedError": "jobs.scoring",
    "evaluate_file": "jobs.evaluating",
}
_MODULES = {"datasets": "datasets", "plots": "report.plots", "spark": "spark"}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastcmb.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastcmb' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fastcmb.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES, *_MODULES})
