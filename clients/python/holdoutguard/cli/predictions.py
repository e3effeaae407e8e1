"""The options that say how a file of predictions lines up with a holdout."""

from pathlib import Path
from typing import Any

import click

from holdoutguard.cli.options import dialect_options, together
from holdoutguard.holdout import Holdout
from holdoutguard.inputs.alignment import Predictions
from holdoutguard.inputs.prediction_columns import class_named
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.wire import Label

# The arguments `id_`, `by_position`, `columns` and `dialect` of `read_predictions`.
predictions_options = together(
    click.option("--id", "id_", metavar="COLUMN", help="Row ids.  [default: id]"),
    click.option(
        "--by-position", is_flag=True, help="The rows are in the holdout's order: use no ids."
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="[CLASS=]COLUMN",
        help="The predictions, or one class's probabilities; repeat it for each class.  "
        "[default: the only column, those named after classes, or for labels, prediction]",
    ),
    dialect_options,
)

pos_label_option = click.option(
    "--pos-label", metavar="CLASS", help="Of two classes, the positive one."
)


def positive_class(holdout: Holdout, typed: str | None) -> Label | None:
    """The class that the user typed after --pos-label."""
    label = None if typed is None else class_named(typed, holdout.classes)
    if typed is not None and label is None:
        raise InvalidRequest(
            f"--pos-label {typed:.80} is not one of the holdout's classes, {holdout.classes[:10]}."
        )
    return label


def read_predictions(
    holdout: Holdout, metric: str | None, path: Path, pos_label: Label | None = None, **layout: Any
) -> Predictions:
    """Checked predictions in the holdout's order, for any of its methods. This is free."""
    from holdoutguard.files.predictions import read_file

    return read_file(holdout.aligner(holdout.metric(metric, pos_label)), path, **layout).predictions
