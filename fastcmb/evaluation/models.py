"""The models that can be asked for by name."""

from typing import Any

import fastcmb

#: Each name's class, among the top-level exports.
MODELS = {
    "cmb": "CMBClassifier",
    "scorecard": "ScorecardClassifier",
    "tsne-svm": "TSNESVMClassifier",
    "powell": "PowellVotingClassifier",
    "stacking": "BootstrapStackingClassifier",
    "xmcnn": "XmCNNClassifier",
}


def model_named(name: str, **settings: Any) -> Any:
    """Make a model with those of the settings that it takes."""
    if name not in MODELS:
        raise ValueError(
            f"unknown model {name!r}; choose from {', '.join(MODELS)}, or give a model file"
        )
    model = getattr(fastcmb, MODELS[name])()
    known = model.get_params(deep=False)
    return model.set_params(
        **{key: value for key, value in settings.items() if key in known and value is not None}
    )
