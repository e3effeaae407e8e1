"""Routes that seal, refresh, describe, fund and retire holdouts."""

from typing import Any

import numpy as np
import orjson
from marshmallow import Schema, ValidationError, fields, validate

from holdoutguard_core import limits
from holdoutguard_core.inputs.labels import TASKS
from holdoutguard_service.http import examples
from holdoutguard_service.http import fields as f
from holdoutguard_service.http.api import Api
from holdoutguard_service.http.fields import documented, nullable
from holdoutguard_service.usecases import sealed_data
from holdoutguard_service.usecases.admin import holdouts, recount
from holdoutguard_service.usecases.authentication import CUSTODIANS, ROLES
from holdoutguard_service.usecases.sealing import holders, refresh, sealing
from holdoutguard_service.usecases.sealing.checks import CHECKS
from holdoutguard_service.usecases.session import Reply, Session
from holdoutguard_service.usecases.standing.status import STATUSES


class BudgetRequest(Schema):
    total = f.number("The new total, in the budget's unit.", 0, limits.BUDGET, required=True)


class Budget(Schema):
    status = documented(f"One of {', '.join(STATUSES)}.", "fresh")
    verdict = documented(
        "Whether its results hold, how precise the next would be, and what to do.",
        "Its 3 certificates hold, with 95% confidence, whatever searches came before. ...",
    )
    notices = f.strings("Warnings about overridden checks, shared rows and lost spending.")
    spending = documented("The figures below, in sentences.", "31.4 of 800 bits spent. ...")
    unit = documented("`bits`, or `alpha` for a table.", "bits")
    total = documented("The whole budget.", 800.0)
    spent = documented("The sum of the log's charges.", 31.4)
    remaining = documented("What is left of the budget.", 768.6)
    reserve = documented(
        "What searches must leave unspent, so that one certificate can still be paid for.", 10.95
    )
    vault_bits = nullable(
        "How much has been told about the vault, which widens intervals. It is null for a "
        "table, and for a searcher.",
        4.2,
    )
    allowance = nullable("The most that this token may spend, if limited.", 60.0)
    allowance_remaining = nullable("What is left of `allowance`.", 28.6)
    vault_allowance_bits = nullable("This token's limit on vault bits, if any.", 10.0)
    vault_allowance_remaining = nullable("What is left of `vault_allowance_bits`.", 5.8)
    margin = nullable(
        "How far the next certificate would reach from its value, for a model like the latest "
        "certified, or else at worst. Null if there can be none.",
        0.017,
    )
    margin_metric = nullable("The metric that `margin` is for.", "error")
    margin_of_gain = documented("Whether `margin` is for a gain over a baseline.", False)
    margin_at_worst = documented("Whether `margin` is for the worst case.", False)
    wear = documented(
        "How worn it is. It starts at 0, and from 1 the holdout counts as worn.", 0.34
    )
    doubtful = documented("Whether its results may be false. See `notices`.", False)
    closed = documented("Whether it was closed with final scores.", False)
    certificates = nullable("Those issued outside reports and closings. A searcher sees null.", 3)
    gates = nullable("How many gates it has answered. A searcher sees null.", 0)
    gates_passed = nullable("How many of those gates passed.", 0)


_NOTE_LENGTH = 2_000
_ADDRESS_LENGTH = 1_000
_RECIPE_BYTES = 65_536


def _free_text(description: str, longest: int) -> fields.String:
    fits = validate.Length(max=longest, error=f"Use at most {longest:,} characters.")
    # Control characters could rewrite a terminal that shows the text.
    printable = validate.Regexp(
        r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]*$", error="Remove its control characters."
    )
    return fields.String(validate=[fits, printable], metadata=f.about(description))


def _check_recipe(recipe: dict[str, Any]) -> None:
    try:
        fits = len(orjson.dumps(recipe)) <= _RECIPE_BYTES
    except TypeError:
        fits = False
    if not fits:
        raise ValidationError(f"Use plain JSON of at most {_RECIPE_BYTES:,} bytes.")


class SealRequest(Schema):
    name = f.path_name("The holdout's name.", required=True)
    labels = f.Array(f.LABEL, "A class, a number or a text for each row.", required=True)
    task = f.choice(
        "By default it is inferred from the labels, except that `text` must be stated.", TASKS
    )
    classes = f.Classes("The classes, in the order of probability columns.")
    ids = f.Array({"type": ["string", "integer"]}, "An id for each row, to align predictions by.")
    keys = f.Array(
        {"type": ["string", "integer"]},
        "Keys that recognise these rows in other holdouts. By default, `ids`.",
    )
    groups = f.Array(f.LABEL, "Each row's group, such as its customer, if rows are related.")
    vault = f.number(
        "The share of rows or groups that only certificates read. By default 2/3, or less if "
        "they are few. With 0, searches and certificates both read all rows.",
        0,
        0.99,
    )
    weights = f.Array(f.NUMBER, "A weight for each row, used by every metric.")
    attributes = f.Columns("Columns that analysts may not see, for reports and slices.")
    loss_cap = f.number(
        "The most that one row counts: its log-loss, or in regression its absolute error.",
        1 / limits.LABEL_MAGNITUDE,
        limits.LABEL_MAGNITUDE * 10,
    )
    budget_bits = f.number(
        "How many bits all answers may cost. By default, up to 30 sqrt(rows).", 0, limits.BUDGET
    )
    note = _free_text("What the labels mean, for whoever gets a token.", _NOTE_LENGTH)
    features = _free_text("Where the features are. The service never fetches it.", _ADDRESS_LENGTH)
    features_digest = _free_text("A digest of the features' file.", limits.TEXT_LENGTH)
    recipe = fields.Dict(validate=_check_recipe, metadata=f.about("How `split` chose the rows."))
    period = fields.List(
        _free_text("A time.", limits.TEXT_LENGTH),
        validate=validate.Length(equal=2, error="Give the first time and the last."),
        metadata=f.about("The first and the last time that the rows cover."),
    )
    override = fields.List(
        f.choice("A check.", CHECKS), metadata=f.about("Checks to override. The log records it.")
    )


class RefreshRequest(SealRequest):
    class Meta:
        exclude = ("name", "task", "vault")


class HoldersRequest(SealRequest):
    class Meta:
        fields = ("labels", "task", "keys", "groups")


class Holdout(Schema):
    id = documented("It never changes, and works wherever a name does.", "h-5f0c2a9e41d7b386")
    name = documented("Its name, which can be used again once it is retired.", "churn")
    task = documented("classification, regression, text or table.", "classification")
    rows = documented("How many rows are sealed.", 10000)
    groups = documented("How many groups they form, or 0 without groups.", 0)
    vault = documented("The vault's share of the rows or groups.", 2 / 3)
    search_rows = documented("How many rows searches read.", 3341)
    vault_rows = documented("How many rows are in the vault.", 6659)
    effective_rows = documented(
        "How many independent rows the search rows are worth, given weights and groups.", 3341.0
    )
    vault_effective_rows = documented("How many independent rows the vault is worth.", 6659.0)
    classes = f.Classes("The classes, in the order of probability columns.", required=True)
    classes_declared = documented("Whether the custodian listed them.", False)
    loss_cap_chosen = documented("Whether the custodian set `loss_cap`.", False)
    loss_cap = documented("The cap on a row's log-loss or absolute error.", 10.0)
    balance = documented(
        "How even the classes are, rounded to a power of 2. It is 1 for equal classes.", 0.5
    )
    has_ids = documented("Whether rows have ids.", False)
    weighted = documented("Whether rows have weights.", False)
    columns = f.strings("The names of the sealed attributes or columns.")
    note = nullable("The custodian's note.", "Left in 30 days?")
    features = nullable("Where the features are.", "s3://ml/a.csv")
    features_digest = nullable("A digest of the features' file.", "9f86d0")
    notices = f.strings("What readers of its results should know.")
    recipe = nullable("How `split` chose the rows.", {})
    period = f.strings("The first and the last time that the rows cover.", allow_none=True)
    edition = documented("1 at first, and one more after each refresh.", 1)
    vault_edition = documented("The last edition in which the vault got new rows or labels.", 1)
    first_edition = nullable(
        "After a refresh, the first edition's description, from which `verify` starts.", {}
    )
    extra = documented("For a table, more facts, such as its variables.", {})
    created = documented("When it was sealed.", f.TIME)
    updated = documented("The time of its last log entry.", f.TIME)
    entries = documented("How many entries its log has.", 204)
    answers = documented("How many answers it has given, including certificates.", 201)
    certificates = nullable("The `number` of its latest certificate. A searcher sees null.", 1)
    refusals = documented("How many requests were refused for lack of budget.", 0)
    budget = fields.Nested(Budget, required=True)


class Holdouts(Schema):
    holdouts = fields.List(fields.Nested(Holdout), required=True)


class Holders(Holdouts):
    held = documented(
        "For each holdout's id, a flag for each of your rows: is it sealed there now?", {}
    )
    former = documented(
        "Like `held`, for rows that left that holdout at a refresh or its retirement.", {}
    )
    complete = f.strings("The ids of the holdouts for which every shared row was found.")


class SearchRows(Schema):
    mask = f.Array({"type": "boolean"}, "For each row, whether searches read it.", required=True)


class RowKeys(Schema):
    keys = f.Array(
        {"type": "integer"},
        "Each row's id if it is an integer, and otherwise its XXH3-64 hash.",
        required=True,
    )


api = Api("Holdouts")


@api.route(
    "POST",
    "/holdouts",
    roles=CUSTODIANS,
    body=SealRequest(),
    reply=Holdout,
    status=201,
    example={"name": "churn", "labels": examples.LABELS, "ids": examples.IDS, "budget_bits": 500},
    second_example={"name": "orders", "labels": examples.LABELS[4:], "ids": examples.IDS[4:]},
)
def seal(session: Session, body: dict[str, Any]) -> Reply:
    """Seal a holdout.

    The labels are encrypted, and no route returns them. It needs a service-wide token.
    """
    return sealing.seal_holdout(session, body)


@api.route(
    "POST",
    "/holdouts/<name>/editions",
    roles=CUSTODIANS,
    body=RefreshRequest(),
    reply=Holdout,
    status=201,
    example={"labels": examples.LABELS, "ids": examples.IDS},
    path_examples={"name": "orders"},
)
def refresh_holdout(session: Session, body: dict[str, Any]) -> Reply:
    """Refresh a holdout, from all its current rows.

    Rows that are left out are erased. Later predictions must come with `ids`, or state their
    edition in the path, as in `/holdouts/orders@2/certificates`. It needs a service-wide token.
    """
    return refresh.refresh(session, body)


@api.route(
    "POST",
    "/holders",
    roles=CUSTODIANS,
    body=HoldersRequest(),
    reply=Holders,
    binary_reply=True,
    example={"labels": examples.LABELS, "keys": examples.IDS},
)
def find_holders(session: Session, body: dict[str, Any]) -> Reply:
    """Find the holdouts that have any of these rows.

    It is free, and logged. It needs a service-wide token.
    """
    return holders.find_holders(session, body)


@api.route("GET", "/holdouts", roles=ROLES, reply=Holdouts)
def list_holdouts(session: Session) -> Reply:
    """List the holdouts and tables that the token may see."""
    return {"holdouts": holdouts.list_holdouts(session)}


@api.route("GET", "/holdouts/<name>", roles=ROLES, reply=Holdout)
def describe_holdout(session: Session) -> Reply:
    """Describe a holdout."""
    return holdouts.describe(session)


@api.route("DELETE", "/holdouts/<name>", roles=CUSTODIANS, reply=Holdout)
def retire(session: Session) -> Reply:
    """Retire a holdout.

    This erases its labels for good, and keeps its log.
    """
    return holdouts.retire(session)


@api.route("GET", "/holdouts/<name>/budget", roles=ROLES, reply=Budget)
def read_budget(session: Session) -> Any:
    """Read the budget."""
    return holdouts.describe(session)["budget"]


@api.route(
    "PUT",
    "/holdouts/<name>/budget",
    roles=CUSTODIANS,
    body=BudgetRequest(),
    reply=Budget,
    example={"total": 500},
)
def set_budget(session: Session, body: dict[str, Any]) -> Any:
    """Set the budget.

    Raising it never makes a certificate false.
    """
    holdouts.set_budget(session, body["total"])
    return holdouts.describe(session)["budget"]


@api.route("GET", "/holdouts/<name>/ids", roles=ROLES, reply=RowKeys, binary_reply=True)
def read_ids(session: Session) -> Reply:
    """Read the rows' ids, in order.

    A client can then align predictions itself, rather than send `ids` with each request.
    """
    return {"keys": sealed_data.sealed_ids(session).keys}


@api.route(
    "GET",
    "/holdouts/<name>/search-rows",
    roles=ROLES,
    reply=SearchRows,
    binary_reply=True,
)
def read_search_rows(session: Session) -> Reply:
    """Read which rows are search rows.

    Runs and slices read only these, so a client may send predictions for them alone.
    """
    mask = sealed_data.search_mask(session)
    return {"mask": np.ones(session.record.rows, bool) if mask is None else mask}


class RecountRequest(Schema):
    spent = f.number(
        "All that had been spent, from sealing until the loss.", 0, limits.BUDGET, required=True
    )
    vault_bits = f.number(
        "Its `vault_bits` at the loss. By default, the worst case.", 0, limits.BUDGET
    )
    certificates = f.integer("Its certificates at the loss. By default, the worst case.", 0, 10**12)


@api.route(
    "POST",
    "/holdouts/<name>/recounts",
    roles=CUSTODIANS,
    body=RecountRequest(),
    reply=Budget,
    example={"spent": 297.4, "vault_bits": 9.1, "certificates": 3},
)
def record_recount(session: Session, body: dict[str, Any]) -> Any:
    """Record what was truly spent before a loss or a restore.

    Until then, the most that could have been spent counts. A figure that is too low makes later
    certificates too narrow, so it is logged and shown on each of them.
    """
    recount.recount(session, **body)
    return holdouts.describe(session)["budget"]
