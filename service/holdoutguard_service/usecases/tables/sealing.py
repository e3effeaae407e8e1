"""Seals a table as its variables, so that what no analysis may use is not even stored."""

from collections.abc import Mapping, Sized
from dataclasses import fields
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from holdoutguard_core import limits
from holdoutguard_core.description import ALPHA, Description
from holdoutguard_core.errors import InvalidRequest
from holdoutguard_core.inputs import arrays
from holdoutguard_core.inputs.groups import read_groups
from holdoutguard_core.pricing import codes
from holdoutguard_core.tables import limits as table_limits
from holdoutguard_core.wire import Categorical
from holdoutguard_service.analyses import row_keys
from holdoutguard_service.analyses.tables.single_rows import protect
from holdoutguard_service.analyses.tables.variables import (
    MIN_ROWS,
    Columns,
    RowGroups,
    Variables,
    is_binary,
    named_levels,
)
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.sealing import sealing
from holdoutguard_service.usecases.sealing.overlap import OverlapFinder
from holdoutguard_service.usecases.session import Reply, Session

_PART = "variables"
_SMALLER = "A text column counts once for each common level. Drop columns, or seal a sample."


def seal_table(session: Session, request: Mapping[str, Any]) -> Reply:
    session.require_service_wide()
    # Before the columns are converted, which can take many times the bytes that they came in.
    _check_values(sum(len(each) for each in request["columns"].values() if isinstance(each, Sized)))
    columns = sealing.read_columns(request["columns"])
    rows = _checked_rows(columns)
    groups = _checked_groups(request.get("groups"), rows)
    variables = Variables.from_columns(columns, groups)
    canonical_form = np.sort(variables.values, axis=1).tobytes()
    # The same values get the same noise, so sealing them again cannot average it away.
    secret = sealed_data.cipher(session).fingerprint(b"noise " + xxh3_128_digest(canonical_form))
    variables = protect(variables, secret)
    record = Description(
        sealing.new_id(),
        request["name"],
        "table",
        unit=ALPHA.name,
        rows=rows,
        effective_rows=rows,
        default_budget=table_limits.DEFAULT_BUDGET,
        columns=list(columns),
        groups=0 if groups is None else int(groups.max()) + 1,
        extra={"variables": _describe(variables)},
    )
    part = {field.name: getattr(variables, field.name) for field in fields(variables)}
    total = codes.to_amount(request["budget_alpha"])
    finder = OverlapFinder(session.service, row_keys.of_table(columns, canonical_form), record.id)
    return sealing.seal(session, sealing.Sealing(record, {_PART: part}, total, finder))


def sealed_variables(session: Session) -> Variables:
    """The variables of the table that the session addresses."""
    if session.record.task != "table":
        raise InvalidRequest(
            f"{session.record.name!r} is a holdout, not a table. Seal a table to analyse it."
        )

    return sealed_data.read(session, _PART, lambda part: Variables(**part))


def _checked_groups(given: Any, rows: int) -> RowGroups:
    if given is None:
        return None
    groups = read_groups(given, rows)
    if len(groups) < MIN_ROWS:
        raise InvalidRequest(
            f"The rows form {len(groups)} groups, too few for any test. Seal at least {MIN_ROWS}."
        )
    return groups.codes


def _checked_rows(columns: Columns) -> int:
    rows = len(next(iter(columns.values()), []))
    if len(columns) < 2 or rows < MIN_ROWS:
        raise InvalidRequest(
            f"The table has {len(columns)} columns and {rows} rows. "
            f"Seal at least 2 columns and {MIN_ROWS} rows."
        )
    limits.check(rows, limits.ROWS, "rows", "Seal a sample.")
    count = 0
    for name, column in columns.items():
        if isinstance(column, Categorical):
            levels = len(named_levels(column))
            count += levels or 1
            continue
        count += 1
        wild = np.abs(column, dtype=np.float64) > limits.LABEL_MAGNITUDE
        if wild.any():
            problem = f"it is infinite or beyond {limits.LABEL_MAGNITUDE:g}. Leave it empty."
            raise arrays.refusal(f"column {name!r}", arrays.first_row(wild), problem)
    limits.check(count, table_limits.VARIABLES, "variables", _SMALLER)
    _check_values(count * rows)
    return rows


def _check_values(count: int) -> None:
    limits.check(count, table_limits.VALUES, "values (rows × variables)", _SMALLER)


def _describe(variables: Variables) -> list[dict[str, Any]]:
    """Refusals of analyses depend only on this public description, so they leak nothing."""
    described = []
    for column, names in variables.of_column.items():
        for name in names:
            kind, missing = "untestable", None
            if not variables.is_empty(name):
                kind = "binary" if is_binary(variables.row(name)) else "number"
                missing = int(variables.missing[variables.position[name]])
            described.append({"variable": name, "column": column, "kind": kind, "missing": missing})
    return described
