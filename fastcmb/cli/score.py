"""``fastcmb score``."""

from argparse import Namespace

from fastcmb.cli.settings import read_options
from fastcmb.cli.terminal import say, say_reader_notes
from fastcmb.columns.spelling import spell
from fastcmb.jobs.scoring import score_file
from fastcmb.progress import ProgressLine


def run(arguments: Namespace) -> None:
    """Score, and summarise on standard error."""
    summary = score_file(
        arguments.model,
        arguments.data,
        arguments.output,
        keep=arguments.keep,
        reasons=arguments.reasons,
        top=arguments.top,
        as_of=arguments.as_of,
        allow_empty=arguments.allow_empty,
        check_feed=not arguments.no_feed_check,
        missing_values=arguments.missing,
        options=read_options(arguments),
        output_format=arguments.output_format,
        device=arguments.device,
        n_jobs=arguments.threads,
        progress=ProgressLine("scored"),
    )
    say(
        f"Scored {summary.rows:,} rows in {summary.seconds:.2f} s "
        f"({summary.rows / summary.seconds:,.0f} a second) "
        f"and wrote {summary.written:,}. Positive class: {spell(summary.positive)}."
    )
    say_reader_notes(summary.notes)
    lines = {"Missing": summary.missing, "Unseen": summary.unseen}
    if summary.late:
        lines["Dates past the training range, and so neutral"] = summary.late
    for title, shares in lines.items():
        worst = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
        listed = ", ".join(f"{name} {shares[name] * 100:.3g}%" for name in worst[:10])
        more = f", and {len(worst) - 10} more" if len(worst) > 10 else ""
        say(f"{title}: {listed or 'none'}{more}.")
