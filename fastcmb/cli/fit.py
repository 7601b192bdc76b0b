"""``fastcmb fit``."""

import re
from argparse import Namespace

from fastcmb.cli.settings import model_settings, read_options, rule_of
from fastcmb.cli.terminal import Progress, say
from fastcmb.columns.spelling import CODE, number_in, quote, spell
from fastcmb.files.writing import refuse_overwrite
from fastcmb.jobs.fitting import fit_file
from fastcmb.table.parts import Feature


def run(arguments: Namespace) -> None:
    """Fit, save, and say what was found."""
    refuse_overwrite(arguments.output, [arguments.data])
    rule = rule_of(arguments)
    fitted = fit_file(
        arguments.data,
        arguments.target,
        arguments.model,
        ignore=arguments.ignore,
        weight=arguments.weight,
        rule=rule,
        options=read_options(arguments),
        progress=Progress("read"),
        base_rate=arguments.base_rate,
        threshold=arguments.threshold,
        **model_settings(arguments),
    )
    table = fitted.table
    table.save(arguments.output)
    rows = table.profile.rows if table.profile else 0
    say(
        f"Fitted {table.learner} on {rows:,} rows: {len(table.features)} features, {len(table.terms)} terms."
    )
    say(f"Positive class: {spell(table.positive)}.")
    if table.threshold is not None:
        say(
            f"Threshold: {table.threshold:.6g}"
            + (f", for {rule} on held-out rows." if rule else ".")
        )
    for note in fitted.notes:
        say(f"The reader {note}.")
    reasons: dict[str, list[str]] = {}
    for name, reason in table.left_out.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        say(f"Left out {quote(names, 20)}: {reason}.")
    for name, words in table.stray_words.items():
        say(f"Read {quote(words)} in {name!r} as missing.")
    for feature in table.features:
        if note := _mixed_categories(feature):
            say(note)
    for message in fitted.leaks.messages():
        say(f"Warning: {message}")
    say(f"Saved {arguments.output}.")


def _mixed_categories(feature: Feature) -> str | None:
    """Point out categories that are mostly numbers, in case a stray cell made them so."""
    values = [word for group in feature.categories or () for word in group]
    words = [value for value in values if number_in(value) is None or re.match(CODE, value)]
    if feature.kind == "ordinal" or not words or len(values) - len(words) <= len(words):
        return None
    return f"Read {feature.name!r} as categories because it holds {quote(words, 3)}; to read it as numbers, pass --numeric."
