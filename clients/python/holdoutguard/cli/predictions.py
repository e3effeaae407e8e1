"""The options that say how a file of predictions lines up with a holdout."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdoutguard.cli.options import FILE, Command, dialect_options, together
from holdoutguard.holdout import Holdout
from holdoutguard.inputs.prediction_columns import class_named
from holdoutguard_core.metrics.metric import Metric

if TYPE_CHECKING:
    from holdoutguard.files.predictions import ReadFile

# The arguments `id_`, `by_position`, `columns` and `dialect` of `read_models`.
predictions_options = together(
    click.option(
        "--id",
        "id_",
        metavar="COLUMN",
        help="The rows' ids.  [default: the column that held them at sealing, or id]",
    ),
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

# The arguments `baseline` and `baseline_columns` of `read_models`.
baseline_options = together(
    click.option("--baseline", type=FILE, help="The predictions of the model to beat."),
    click.option(
        "--baseline-column",
        "baseline_columns",
        multiple=True,
        metavar="[CLASS=]COLUMN",
        help="As --column, for the baseline.  [default: the same as --column]",
    ),
)


def metric_options(*, multiple: bool = False) -> Callable[[Command], Command]:
    """The arguments `metric` and `pos_label` of `chosen_metric`; or `metrics`, if `multiple`."""
    text = "A metric's name, with any parameters, as in roc_auc or pinball:quantile=0.9."
    text += " Repeatable." * multiple + "  [default: error, or mse for regression]"
    name = "metrics" if multiple else "metric"
    metric = click.option("--metric", name, metavar="METRIC", multiple=multiple, help=text)
    positive = "Which of two classes is the positive one."
    return together(metric, click.option("--pos-label", metavar="CLASS", help=positive))


def chosen_metric(holdout: Holdout, metric: str | None, pos_label: str | None) -> Metric:
    """The metric that the user typed, with its positive class."""
    label = None if pos_label is None else class_named(pos_label, holdout.classes)
    return holdout.metric(metric, pos_label if label is None else label)


def read_models(
    holdout: Holdout,
    metric: Metric,
    file: Path,
    baseline: Path | None = None,
    *,
    columns: Sequence[str],
    baseline_columns: Sequence[str] = (),
    by: str | None = None,
    **layout: Any,
) -> list["ReadFile"]:
    """The model's file and then the baseline's, checked and in the holdout's order. This is free.

    `by` names a column of `file`, such as each row's region, to line up too.
    """
    from holdoutguard.files.predictions import FileAligner

    files = FileAligner(holdout.aligner(metric), **layout)
    return files.models(file, baseline, columns=columns, baseline_columns=baseline_columns, by=by)
