"""``fastcmb fit``."""

from argparse import Namespace

from fastcmb.cli.settings import model_settings, read_options, row_roles, rule_of
from fastcmb.cli.terminal import say, say_reader_notes
from fastcmb.columns.spelling import quote, spell
from fastcmb.files.paths import refuse_overwrite
from fastcmb.jobs.fitting import fit_file
from fastcmb.progress import ProgressLine
from fastcmb.statistics.inference import doubt_about


def run(arguments: Namespace) -> None:
    """Fit, save, and say what was found."""
    if arguments.output == "-":
        raise ValueError("the model must be written to a file")
    refuse_overwrite(arguments.output, [arguments.data])
    rule = rule_of(arguments)
    fitted = fit_file(
        arguments.data,
        arguments.target,
        arguments.model,
        ignore=arguments.ignore,
        rule=rule,
        options=read_options(arguments),
        progress=ProgressLine("read"),
        threshold=arguments.threshold,
        **row_roles(arguments),
        **model_settings(arguments),
    )
    table = fitted.table
    table.save(arguments.output)
    rows = table.profile.rows if table.profile else 0
    size = f"{len(table.features)} features, {len(table.terms)} terms"
    say(f"Fitted {table.learner} on {rows:,} rows: {size}.")
    classes = f"Positive class: {spell(table.positive)}."
    if len(table.classes) > 2:
        classes += f" There are {len(table.classes)} classes: {quote(table.classes, 20)}."
    say(classes)
    if table.threshold is not None:
        purpose = f", for {rule} on held-out rows" if rule else ""
        say(f"Threshold: {table.threshold:.6g}{purpose}.")
        if rule and table.threshold == 1:
            say("Warning: no threshold suits that, so this one calls nobody; see score --top.")
    say_reader_notes(fitted.notes)
    reasons: dict[str, list[str]] = {}
    for name, reason in table.left_out.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        say(f"Left out {quote(names, 20)}: {reason}.")
    for name, words in table.stray_words.items():
        say(f"Read {quote(words)} in {name!r} as missing.")
    if calendar := [own.name for own in table.features if own.late_bin is not None]:
        say(f"Note: {quote(calendar)} will have no effect on later dates; see --as-of.")
    for feature in table.features:
        doubt = doubt_about(feature.name, feature.spec.categories or ())
        if doubt and feature.kind != "ordinal" and feature.name not in arguments.nominal:
            say(f"Note: {doubt} (--numeric).")
    for message in fitted.leaks.messages():
        say(f"Warning: {message}")
    say(f"Saved {arguments.output}.")
