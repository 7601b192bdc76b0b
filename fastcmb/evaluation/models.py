"""The models that can be asked for by name, and what a model can do."""

from importlib import import_module
from typing import Any

#: Each name's module and class. A module is imported only when its model is wanted.
MODELS = {
    "cmb": ("learners.cmb.classifier", "CMBClassifier"),
    "scorecard": ("learners.scorecard.classifier", "ScorecardClassifier"),
    "boosted": ("learners.boosted.classifier", "BoostedTableClassifier"),
    "tsne-svm": ("methods.tsne_svm", "TSNESVMClassifier"),
    "powell": ("methods.powell", "PowellVotingClassifier"),
    "stacking": ("methods.stacking", "BootstrapStackingClassifier"),
    "xmcnn": ("methods.xmcnn", "XmCNNClassifier"),
}


def can(model: Any, capability: str) -> bool:
    """Say whether a model ``reads_any_table``, ``writes_table`` or ``merges_summaries``."""
    return bool(getattr(model, capability, False))


def model_named(name: str, **settings: Any) -> Any:
    """Make a model with those of the settings that it takes."""
    if name not in MODELS:
        raise ValueError(f"unknown model {name!r}; choose {', '.join(MODELS)} or a model file")
    module, kind = MODELS[name]
    model = getattr(import_module(f"fastcmb.{module}"), kind)()
    known = model.get_params(deep=False)
    given = {key: value for key, value in settings.items() if key in known and value is not None}
    return model.set_params(**given)
