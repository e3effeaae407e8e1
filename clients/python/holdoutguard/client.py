"""The entry point: a connection to the service."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np

from holdoutguard.holdout import Holdout
from holdoutguard.http.handles import Ledger, Sealed, segment
from holdoutguard.http.transport import Transport
from holdoutguard.inputs import containers
from holdoutguard.inputs.alignment import in_order_of
from holdoutguard.inputs.labelled_rows import groups_to_seal, labelled_rows
from holdoutguard.results.base import Holder
from holdoutguard.results.display import listed
from holdoutguard.tables import Table
from holdoutguard_core import state_folder
from holdoutguard_core.errors import ConfigurationError, InvalidRequest

_UNTESTABLE = (
    "No analysis can use {}. A column is untestable if it is nearly empty, nearly constant or "
    "different in every row, or if it singles out a few rows. For a date, seal its month or year."
)


class Client(Ledger):
    """A connection to the service, through which you seal and open holdouts.

    `url` and `token` default to HOLDOUTGUARD_URL and HOLDOUTGUARD_TOKEN. With a token and no URL,
    it connects to the service that runs on this machine.

    `timeout` bounds the wait for one reply, and `patience` the seconds spent retrying while the
    service is unavailable. `ca_certs` is a file of authorities to trust instead of the system's.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 120,
        patience: float = 60,
        ca_certs: str | None = None,
    ) -> None:
        url = os.environ.get("HOLDOUTGUARD_URL") if url is None else url
        token = os.environ.get("HOLDOUTGUARD_TOKEN") if token is None else token
        if url is None and state_folder.running_state_dir():
            url = state_folder.find()[0]
        if not url or not token:
            missing = "token" if url else "url"
            raise ConfigurationError(
                f"No {missing} was given. Pass it or set HOLDOUTGUARD_{missing.upper()}; on the "
                "service's own machine, use Client.local()."
            )
        super().__init__(Transport(url.strip(), token.strip(), timeout, patience, ca_certs), "")

    @classmethod
    def local(cls, state_dir: str | Path | None = None) -> Self:
        """The admin's client for the service that runs on this machine."""
        return cls(*state_folder.find(None if state_dir is None else Path(state_dir)))

    @property
    def url(self) -> str:
        return self._transport.url

    def seal(
        self,
        name: str,
        labels: Any,
        *,
        task: str | None = None,
        classes: Any = None,
        ids: Any = None,
        keys: Any = None,
        groups: Any = None,
        vault: float | None = None,
        weights: Any = None,
        attributes: Any = None,
        loss_cap: float | None = None,
        budget_bits: float | None = None,
        note: str | None = None,
        features: str | None = None,
        features_digest: str | None = None,
        recipe: Mapping[str, Any] | None = None,
        period: Sequence[Any] | None = None,
        override: str | Iterable[str] = (),
    ) -> Holdout:
        """Store `labels` as a new holdout, from which nobody can read them back.

        You need the admin token, or another service-wide custodian's. Pass `groups` if rows are
        related, as those of one customer are. `vault` is the share of the rows that only
        certificates read. Rows are recognised later by their `keys`, or else by their `ids`, their
        groups or the labels' pandas index.

        Raises UnsafeLabels if their order, ids or weights give them away, or if they were sealed
        before, unless `override` names that check: "order", "weights" or "duplicate".
        docs/holdouts.md explains the other arguments.
        """
        arguments = dict(locals())
        del arguments["self"]
        body = labelled_rows(**arguments)
        return Holdout(self._transport, self._request("POST", "/holdouts", body))

    def holders(
        self, labels: Any, *, keys: Any = None, groups: Any = None, task: str | None = None
    ) -> list[Holder]:
        """The holdouts, retired ones too, that have any of these rows. `keys` may be their ids.

        It takes a service-wide custodian. It is free, and logged.
        """
        body = labelled_rows(labels, keys=keys, groups=groups, task=task)
        reply = self._request("POST", "/holders", body)
        return [
            Holder(
                Holdout(self._transport, each),
                np.asarray(reply["held"][each["id"]], bool),
                np.asarray(reply["former"][each["id"]], bool),
                each["id"] in reply["complete"],
            )
            for each in reply["holdouts"]
        ]

    def holdout(self, name: str) -> Holdout:
        """The holdout with this name or id."""
        found = self.sealed(name)
        if not isinstance(found, Holdout):
            raise InvalidRequest(f"{name!r} is a table, not a holdout. Use client.table().")
        return found

    def holdouts(self) -> list[Holdout]:
        """All that the token may see, retired ones too."""
        return [each for each in self.all_sealed() if isinstance(each, Holdout)]

    def seal_table(
        self, name: str, frame: Any, *, groups: Any = None, budget_alpha: float | None = None
    ) -> Table:
        """Seal a DataFrame or a dict of columns, for good. It takes a service-wide custodian.

        `budget_alpha`, by default 0.5, is the α that all analyses may spend together.
        If rows are related, `groups` names the column that they share, such as a patient's id, or
        gives each row's group. It warns of columns that no analysis can use.
        """
        columns = containers.to_columns(frame)
        if isinstance(groups, str) and columns.pop(groups, None) is not None:
            groups = frame[groups]
        body = {"name": name, "columns": columns, "budget_alpha": budget_alpha}
        body["groups"] = groups_to_seal(in_order_of(frame, groups))
        table = Table(self._transport, self._request("POST", "/tables", body))
        variables = table.description.extra["variables"]
        if unusable := [each["variable"] for each in variables if each["kind"] == "untestable"]:
            warnings.warn(_UNTESTABLE.format(listed(unusable)), stacklevel=2)
        return table

    def table(self, name: str) -> Table:
        """The table with this name or id."""
        found = self.sealed(name)
        if not isinstance(found, Table):
            raise InvalidRequest(f"{name!r} is a holdout, not a table. Use client.holdout().")
        return found

    def tables(self) -> list[Table]:
        """All that the token may see, retired ones too."""
        return [each for each in self.all_sealed() if isinstance(each, Table)]

    def sealed(self, name: str) -> Sealed:
        """The holdout or the table with this name or id."""
        return self._handle(self._request("GET", f"/holdouts{segment(name)}"))

    def all_sealed(self) -> list[Sealed]:
        return list(map(self._handle, self._request("GET", "/holdouts")["holdouts"]))

    def issue_token(
        self, name: str, role: str, *, expires_in: float | timedelta | None = None
    ) -> str:
        """An auditor's or a custodian's token for all holdouts. It is shown only now."""
        return self._issue_token(name, role, None, expires_in)

    def close(self) -> None:
        """Close the connections. They reopen on the next call."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _handle(self, description: dict[str, Any]) -> Sealed:
        kind = Table if description["task"] == "table" else Holdout
        return kind(self._transport, description)

    def __repr__(self) -> str:
        return f"Client({self.url!r})"
