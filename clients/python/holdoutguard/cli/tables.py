"""`holdoutguard table`: seals a table, and runs its analyses."""

import functools
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np

from holdoutguard.cli import options
from holdoutguard.cli.options import (
    column_option,
    dialect_options,
    format_option,
    group_options,
    na_option,
    plot_option,
    save_plot,
    with_client,
)
from holdoutguard.client import Client
from holdoutguard.files.dialect import Dialect
from holdoutguard.results.display import format_table
from holdoutguard.tables import Exploration, Inference, PermutationTest, Table
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.log import export
from holdoutguard_core.tables import limits as table_limits

Analysis = Exploration | Inference | PermutationTest
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_alpha_option = click.option(
    "--alpha",
    default=0.05,
    help="The rate of false discoveries that you accept. It is also the price.",
)


def _columns_option(flag: str, name: str, text: str, **settings: Any) -> Decorator:
    return column_option(flag, text, name, multiple=True, **settings)


_features_option = _columns_option(
    "--feature", "features", "A column to select from. Repeatable.  [default: all others]"
)


@click.group()
def table() -> None:
    """Seal a whole table, and ask it guarded questions."""


@table.command()
@click.argument("name")
@click.argument("file", type=options.FILE)
@_columns_option("--drop", "drop", "A column to leave out. Repeatable.")
@_columns_option("--text", "text", "A column of categories that look like numbers. Repeatable.")
@group_options
@click.option(
    "--budget-alpha",
    default=table_limits.DEFAULT_BUDGET,
    help="The α that all analyses may spend together.",
)
@na_option
@dialect_options
@with_client
def seal(
    client: Client,
    name: str,
    file: Path,
    group: str | None,
    budget_alpha: float,
    dialect: Dialect,
    **reading: Any,
) -> None:
    """Seal all of FILE as the table NAME."""
    from holdoutguard.files.sealed_table import read_columns

    columns, groups, remarks = read_columns(file, dialect, group, **reading)
    for remark in remarks:
        click.echo(remark, err=True)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as warned:
        sealed = client.seal_table(name, columns, groups=groups, budget_alpha=budget_alpha)
    click.echo(f"Sealed {name}: {sealed.rows:,} rows, {len(sealed.columns):,} columns.")
    for each in warned:
        click.echo(each.message)
    click.echo(f"Its budget is α = {sealed.budget().total:g}.")
    for notice in sealed.description.notices:
        click.echo(notice)


@table.command()
@click.argument("name")
@with_client
def describe(client: Client, name: str) -> None:
    """List the variables of the table NAME."""
    variables = client.table(name).description.extra["variables"]
    click.echo(format_table(list(variables[0]), [list(each.values()) for each in variables]))


def _analysis(ask: Callable[..., Analysis]) -> click.Command:
    """A command that passes its options to `ask` with the table NAME, and reports the result."""

    @format_option("table", "json", "csv")
    @plot_option
    @with_client
    @functools.wraps(ask)
    def command(client: Client, name: str, format_: str, plot: Path | None, **options: Any) -> None:
        given = {key: value for key, value in options.items() if value not in (None, ())}
        result = ask(client.table(name), **given)
        _write(result, format_)
        click.echo(f"Analysis {result.id} cost α = {result.cost:g}.", err=True)
        if plot:
            save_plot(result.plot(), plot)

    return table.command()(command)


def _write(result: Analysis, form: str) -> None:
    if form == "table":
        click.echo(result)
        return
    columns = {name: np.asarray(cells, object).tolist() for name, cells in result.columns().items()}
    same = {}
    if isinstance(result, PermutationTest):
        same = {"best_error": result.error, "p_value": result.p_value}
    rows = (
        {name: None if cell != cell else cell for name, cell in zip(columns, row, strict=True)}
        | same
        for row in zip(*columns.values(), strict=True)
    )
    for piece in export.rows_as(form, [*columns, *same], rows):
        click.echo(piece, nl=False)


@_analysis
@click.argument("name")
@_columns_option(
    "--outcome", "outcomes", "A column or group to explain. Repeatable.", required=True
)
@_columns_option(
    "--factor", "factors", "A column or group to test against it.  [default: all others]"
)
@click.option("--hierarchy", type=options.FILE, help='JSON such as {"sleep": ["hours", "naps"]}.')
@click.option(
    "--aggregate",
    help="How a group's columns become one: mean, sum, standardized_mean, median, min or max.",
)
@click.option(
    "--factor-clusters", type=int, help="Cluster the factors into at most this many groups."
)
@click.option(
    "--outcome-clusters", type=int, help="Cluster the outcomes into at most this many groups."
)
@click.option("--max-rows", type=int, help="Expand groups of factors up to this many rows.")
@click.option("--max-columns", type=int, help="Expand groups of outcomes up to this many.")
@click.option(
    "--test",
    default="correlation",
    help="The test of each pair: correlation, means, pearson or student.",
)
@click.option(
    "--algorithm",
    default="group_quality",
    help="How to choose groups to expand: group_quality or data_overview.",
)
@click.option(
    "--correction",
    default="bh",
    help="How to allow for the number of tests: bh, by, group_bh, holm, hochberg, bonferroni "
    "or alpha_investing.",
)
@_alpha_option
def explore(sealed: Table, hierarchy: Path | None = None, **options: Any) -> Analysis:
    """Test factors against outcomes in the table NAME."""
    try:
        groups = json.loads(hierarchy.read_bytes()) if hierarchy else None
    except ValueError as error:
        raise InvalidRequest(f"{hierarchy} is not JSON: {error}. Correct it.") from None
    return sealed.explore(hierarchy=groups, **options)


@_analysis
@click.argument("name")
@click.argument("exploration")
@click.argument("group")
def expand(sealed: Table, exploration: str, group: str) -> Analysis:
    """Test the members of GROUP, in the exploration with this id."""
    return sealed.expand(exploration, group)


@_analysis
@click.argument("name")
@click.argument("outcome")
@_features_option
@click.option(
    "--method", type=click.Choice(["lasso", "forward"]), default="lasso", help="How to select."
)
@click.option("--penalty", type=float, help="The lasso's λ.  [default: set from --sigma]")
@click.option(
    "--standardize/--no-standardize",
    default=None,
    help="Scale features to unit variance.  [default: yes, unless --penalty is given]",
)
@click.option("--steps", type=int, help="The most steps of forward selection.")
@click.option(
    "--stop",
    type=click.Choice(["aic", "fixed", "sequential"]),
    help="When forward selection ends.  [default: fixed with --steps, otherwise aic]",
)
@click.option("--sigma", type=float, help="The noise's standard deviation.  [default: estimated]")
@_alpha_option
def infer(sealed: Table, **options: Any) -> Analysis:
    """Select a linear model of OUTCOME, with p-values that allow for the selection."""
    return sealed.infer(**options)


@_analysis
@click.argument("name")
@click.argument("outcome")
@_features_option
@click.option("--permutations", default=1000, help="How often to shuffle the labels.")
@click.option("--folds", default=5, help="How many folds the cross-validation has.")
@click.option("--seed", type=int, help="Another seed gives other shuffles.")
@_alpha_option
def permutation_test(sealed: Table, **options: Any) -> Analysis:
    """Find the subset that best classifies OUTCOME, and test whether its score is luck."""
    return sealed.permutation_test(**options)


COMMANDS: list[click.Command] = [table]
