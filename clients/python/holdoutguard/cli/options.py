"""The options that several commands share: the service, files, predictions and output."""

import functools
import io
import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdoutguard.client import Client
from holdoutguard.files.dialect import Dialect
from holdoutguard.holdout import Holdout
from holdoutguard.inputs.prediction_columns import class_named
from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError, InvalidRequest
from holdoutguard_core.extras import requires
from holdoutguard_core.metrics.metric import Metric

if TYPE_CHECKING:
    from holdoutguard.files.predictions import ReadFile

Command = Callable[..., Any]

state_dir_option = click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The service's state folder.  "
    "[default: HOLDOUTGUARD_STATE_DIR or ~/.local/state/holdoutguard]",
)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for all of `options`, which --help then lists in this order."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def column_option(
    flag: str, text: str, *name: str, **settings: Any
) -> Callable[[Command], Command]:
    """An option that names a column. `name` is its argument's, if that is not the flag's."""
    return click.option(flag, *name, metavar="COLUMN", help=text, **settings)


na_option = click.option(
    "--na",
    type=click.Choice(["missing", "value"]),
    help="In a column of text, whether NA, null and the like mean a missing value.",
)

group_options = together(
    column_option("--group", "A column that related rows share, such as a customer's id."),
    click.option(
        "--independent",
        is_flag=True,
        default=None,
        help="Treat rows, or groups, as independent even if they seem related.",
    ),
    click.option(
        "--group-duplicates/--ignore-duplicates",
        "duplicates",
        default=None,
        help="Whether to keep rows with equal features together, as copies of one record.  "
        "[default: judged by how many there are]",
    ),
)


FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _separator(context: click.Context, option: click.Parameter, given: str | None) -> str | None:
    separator = "\t" if given in ("\\t", "tab") else given
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise click.BadParameter("Give one ASCII character, such as ';', or the word tab.")
    return separator


def _encoding(context: click.Context, option: click.Parameter, name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise click.BadParameter("Name an encoding such as utf-8, utf-16 or cp1252.") from None
    return name


_options = together(
    click.option(
        "--separator",
        callback=_separator,
        help="The character between columns.  [default: detected]",
    ),
    click.option(
        "--encoding",
        default="utf-8",
        metavar="NAME",
        callback=_encoding,
        help="The encoding of text files.",
    ),
    click.option("--decimal", default=".", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first line names the columns. If not, they are column1, column2, ...",
    ),
)


def dialect_options(command: Command) -> Command:
    """Gives a command the options above, as one argument named `dialect`."""

    @_options
    @functools.wraps(command)
    def with_dialect(*positional: Any, **arguments: Any) -> Any:
        chosen = {field.name: arguments.pop(field.name) for field in fields(Dialect)}
        return command(*positional, dialect=Dialect(**chosen), **arguments)

    return with_dialect


def format_option(
    *formats: str, text: str = "How to print the result."
) -> Callable[[Command], Command]:
    """The argument `format_`, which is the first of `formats` by default."""
    choice = click.Choice(formats)
    return click.option("--format", "format_", default=formats[0], type=choice, help=text)


def _plot_file(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Whatever would stop the drawing fails here, before the answer is paid for."""
    if path is None:
        return None
    if path.suffix.lower() not in (".png", ".svg", ".pdf") or not path.parent.is_dir():
        raise click.UsageError("--plot takes a .png, .svg or .pdf file in a folder that exists.")
    with requires("plot"):
        import matplotlib

    matplotlib.use("agg")
    return path


plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_plot_file,
    help="Also draw the result, to this .png, .svg or .pdf file.",
)


def save_plot(axes: Any, path: Path) -> None:
    from matplotlib import pyplot

    figure = axes.get_figure(root=True)
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise InvalidRequest(f"Cannot write {path}: {error.strerror}. Choose another.") from None
    finally:
        pyplot.close(figure)


def with_client(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the options --url and --state-dir, and a Client as its first argument."""

    @click.option("--url", help="The service.  [default: HOLDOUTGUARD_URL or the local one]")
    @state_dir_option
    @functools.wraps(command)
    def connected(url: str | None, state_dir: Path | None, **arguments: Any) -> Any:
        return command(_connect(url, state_dir), **arguments)

    return connected


def _connect(url: str | None, state_dir: Path | None) -> Client:
    """A token is never an option, since other users can read a command line."""
    url = url or (None if state_dir else os.environ.get("HOLDOUTGUARD_URL"))
    token = os.environ.get("HOLDOUTGUARD_TOKEN")
    if not url:
        url, admin_token = state_folder.find(state_dir)
        token = token or admin_token
    elif not token and state_folder.running_state_dir(state_dir):
        local_url, admin_token = state_folder.find(state_dir)
        token = admin_token if url.rstrip("/") == local_url else None
    if not token:
        raise ConfigurationError(f"There is no token for {url}. Set HOLDOUTGUARD_TOKEN.")
    return Client(url, token, patience=10)


# The arguments `id_`, `by_position`, `columns` and `dialect` of `read_models`.
predictions_options = together(
    click.option(
        "--id",
        "id_",
        metavar="COLUMN",
        help="The column of row ids.  [default: the one that held them at sealing, or id]",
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


def metric_options(
    *, multiple: bool = False, default: str = "error, or mse for regression"
) -> Callable[[Command], Command]:
    """The arguments `metric` and `pos_label` of `chosen_metric`; or `metrics`, if `multiple`."""
    text = "A metric's name, with any parameters, as in roc_auc or pinball:quantile=0.9."
    text += " Repeatable." * multiple + f"  [default: {default}]"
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
