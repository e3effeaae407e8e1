"""A handle on a sealed holdout."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from holdoutguard.http.handles import Sealed, segment
from holdoutguard.inputs.alignment import Aligner, listed
from holdoutguard.inputs.labelled_rows import labelled_rows
from holdoutguard.planning import planner
from holdoutguard.planning.plans import Plan
from holdoutguard.reports.results import Closing, Report
from holdoutguard.results.certificates import Certificate, Champion, Gate, Promotion
from holdoutguard.results.slices import Slices
from holdoutguard.run import Run
from holdoutguard_core import limits
from holdoutguard_core.errors import InvalidRequest, blaming
from holdoutguard_core.inputs.arrays import to_builtin
from holdoutguard_core.inputs.ids import RowIds
from holdoutguard_core.inputs.predictions import PredictionFormat, digest
from holdoutguard_core.inputs.rows import Mask
from holdoutguard_core.metrics.metric import Metric, MetricLike, choose_metric
from holdoutguard_core.vault.reports import choose_metrics, most_demanding
from holdoutguard_core.wire import Label


class Holdout(Sealed):
    """Scores models against sealed labels. Get one from `Client.seal` or `Client.holdout`.

    Wherever a method takes predictions, they may be a list, an array, a Series or a DataFrame. If
    the holdout has ids, rows are aligned by `ids=`, an `id` column or a pandas index. Columns of
    probabilities are matched to classes by `classes=` or by their names, or else taken in the order
    of `holdout.classes`. A single column is for `pos_label`, which is the last class by default. A
    search needs predictions only for the search rows.
    """

    def _describe(self, overview: dict[str, Any]) -> None:
        super()._describe(overview)
        description = self.description
        self.classes, self.note = description.classes, description.note
        self.search_rows, self.vault_rows = description.search_rows, description.vault_rows
        self.features, self.edition = description.features, description.edition
        self._ids: RowIds | None = None
        self._search_mask: Mask | None = None

    def refresh(self, labels: Any, **options: Any) -> "Holdout":
        """Make the next edition from all current rows, old and new, and return a handle on it.

        `options` are those of `Client.seal`, except `task` and `vault`. Rows that are left out
        are erased, and open runs end. It takes a service-wide custodian.
        """
        reply = self._request("POST", "/editions", labelled_rows(labels, **options))
        return Holdout(self._transport, reply)

    def issue_token(
        self,
        name: str,
        role: str = "analyst",
        *,
        allowance_bits: float | None = None,
        vault_allowance_bits: float | None = None,
        expires_in: float | timedelta | None = None,
    ) -> str:
        """A token for this holdout alone. It is shown only now; `expires_in` is in seconds.

        `allowance_bits` limits all that it spends, and `vault_allowance_bits` how much it wears
        the vault, which widens everyone's intervals.
        """
        return self._issue_token(name, role, allowance_bits, expires_in, vault_allowance_bits)

    def start_run(
        self,
        mechanism: str | None = None,
        metric: MetricLike | None = None,
        *,
        name: str | None = None,
        threshold: float | None = None,
        noise: float | None = None,
        max_reveals: int | None = None,
        allowance_bits: float | None = None,
        cap: float | None = None,
        pos_label: Label | None = None,
        direction: str | None = None,
        features: int | None = None,
    ) -> Run:
        """Start a search, or join the one called `name`. This is free.

        A new run uses ThresholdOut by default, and docs/mechanisms.md explains its settings. To
        join a run, its name is enough. Raises Conflict if you give a setting that differs from that
        run's.
        """
        settings = {
            "mechanism": mechanism,
            "metric": None if metric is None else Metric.parse(metric).to_json(),
            "name": name,
            "threshold": threshold,
            "noise": noise,
            "max_reveals": max_reveals,
            "allowance_bits": allowance_bits,
            "cap": cap,
            "pos_label": to_builtin(pos_label),
            "direction": direction,
            "features": features,
        }
        return Run(self, self._request("POST", "/runs", settings))

    def certify(
        self,
        predictions: Any,
        metric: MetricLike | None = None,
        *,
        model: str | None = None,
        baseline: Any = None,
        margin: float | None = None,
        cap: float | None = None,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Certificate:
        """The score to report, with an interval that holds whatever came before.

        `model` names it in the log. With `baseline`, another model's predictions, the score is the
        gain over that: positive is better. With `margin`, the interval reaches about that far from
        its value, and a wide margin hardly widens later intervals.

        The first certificate of error costs about 12 bits, and that of another metric about 30.
        Later ones cost 4 to 15, and asking the same again is free. Raises BudgetExhausted, or
        MarginOutOfReach if `margin` cannot be met.
        """
        body = self._question(predictions, baseline, self.metric(metric, pos_label), ids, classes)
        body |= {"model": model, "margin": margin, "cap": cap}
        reply = self._request("POST", "/certificates", body, idempotency_key=idempotency_key)
        return Certificate.parse(reply)

    def gate(
        self,
        predictions: Any,
        metric: MetricLike | None = None,
        *,
        model: str | None = None,
        baseline: Any = None,
        limit: float | None = None,
        cap: float | None = None,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Gate:
        """Test whether the true score is better than `limit`. You learn only pass or fail.

        With `baseline`, `limit` is the gain to beat: 0 by default, and negative for "no worse by
        more than this". It costs 3 to 12 bits, and nothing if the same was asked before.
        Raises BudgetExhausted if what is left does not cover the worst case.
        """
        body = self._question(predictions, baseline, self.metric(metric, pos_label), ids, classes)
        body |= {"model": model, "cap": cap, "limit": limit}
        return Gate.parse(self._request("POST", "/gates", body, idempotency_key=idempotency_key))

    def promote(
        self,
        predictions: Any,
        metric: MetricLike | None = None,
        *,
        model: str | None = None,
        baseline: Any = None,
        baseline_model: str | None = None,
        by: Any = None,
        force: bool = False,
        cap: float | None = None,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Promotion:
        """Decide whether this model replaces the champion, the model that was last promoted.

        Pass the champion's predictions as `baseline`. In the first call after a refresh, also pass
        its name as `baseline_model`. The first champion needs no baseline, nor does one that a
        custodian promotes by `force`. With `by`, as in `report`, a model that is clearly worse in
        any segment is not promoted. For proof that a model is better, use `gate`.

        It usually costs less than a bit, and asking the same again is free. Raises Conflict if the
        baseline is not the champion.
        """
        chosen = self.metric(metric, pos_label)
        body = self._question(predictions, baseline, chosen, ids, classes, by)
        body |= {"model": model, "baseline_model": baseline_model, "force": force, "cap": cap}
        reply = self._request("POST", "/promotions", body, idempotency_key=idempotency_key)
        return Promotion.parse(reply)

    def champion(self, metric: MetricLike | None = None) -> Champion | None:
        """The model that was last promoted, if any. Name the metric if several have one."""
        listed = self._request("GET", "/champions")["champions"]
        return Champion.among(listed, self.metric(metric) if metric else None, self.classes)

    def promotions(self, *, digest: str | None = None) -> Iterator[Promotion]:
        """Each decision, newest first; with `digest`, only those about these predictions."""
        return map(Promotion.parse, self._pages("/promotions", "promotions", digest=digest))

    def report(
        self,
        predictions: Any,
        metrics: MetricLike | Iterable[MetricLike] | None = None,
        *,
        by: Any = None,
        model: str | None = None,
        baseline: Any = None,
        cap: float | None = None,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Report:
        """Several metrics at once, for all rows and for each segment, as a model card needs.

        `by` is a value for each row, or a sealed attribute's name. If you send probabilities for
        one metric, a metric such as f1 uses each row's likeliest class. With `baseline`, the scores
        are gains.

        Each new score costs about 25 bits. Scores that cannot be paid for are left unanswered, and
        the report says so. Raises BudgetExhausted if none can be paid for.
        """
        chosen = choose_metrics(metrics, self.description, pos_label)
        body = self._question(predictions, baseline, most_demanding(chosen), ids, classes, by)
        body |= {"metric": None, "metrics": [each.to_json() for each in chosen]}
        body |= {"model": model, "cap": cap}
        return Report(self._request("POST", "/reports", body, idempotency_key=idempotency_key))

    def close(
        self,
        models: Mapping[str, Any],
        metric: MetricLike | None = None,
        *,
        cap: float | None = None,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Closing:
        """End the holdout with a final score for each named model, exact to about one row.

        This erases the labels for good, and keeps the log and the certificates. It takes a
        custodian, and no budget can stop it.
        """
        chosen = self.metric(metric, pos_label)
        if not isinstance(models, Mapping) or not all(isinstance(name, str) for name in models):
            raise InvalidRequest('Give each model a name, as in close({"v42": predictions}).')
        limits.check(len(models), limits.QUESTIONS, "models", "Close with the best of them.")
        aligner, sendable = self.aligner(chosen), {}
        for name, predictions in models.items():
            with blaming(f"model {name!r:.80}"):
                sendable[name] = aligner.sendable(aligner.one(predictions, ids, classes))
        body = {"models": sendable, "metric": chosen.to_json(), "cap": cap}
        return Closing(self._request("POST", "/closing", body, idempotency_key=idempotency_key))

    def certificate(self, certificate_id: str) -> Certificate:
        """Look a certificate up. Raises NotFound if this holdout never issued it."""
        return Certificate.parse(self._request("GET", f"/certificates{segment(certificate_id)}"))

    def certificates(self, *, digest: str | None = None) -> Iterator[Certificate]:
        """All certificates, or those of the predictions with this `digest`, newest first."""
        return map(Certificate.parse, self._pages("/certificates", "certificates", digest=digest))

    def gates(self, *, digest: str | None = None) -> Iterator[Gate]:
        """Those answered, newest first; with `digest`, only those about these predictions."""
        return map(Gate.parse, self._pages("/gates", "gates", digest=digest))

    def digest(
        self,
        predictions: Any,
        metric: MetricLike | None = None,
        *,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
    ) -> str:
        """The digest that a certificate of these predictions would record. This is free."""
        return digest(self.aligner(self.metric(metric, pos_label)).one(predictions, ids, classes))

    def find_slices(
        self,
        predictions: Any,
        attributes: Any = None,
        metric: MetricLike | None = None,
        *,
        sealed: str | Iterable[str] | None = None,
        k: int | None = None,
        method: str | None = None,
        max_depth: int | None = None,
        min_size: int | None = None,
        min_effect: float | None = None,
        alpha: float | None = None,
        correction: str | None = None,
        bins: int | None = None,
        cap: float | None = None,
        pos_label: Label | None = None,
        ids: Any = None,
        classes: Any = None,
        idempotency_key: str | None = None,
    ) -> Slices:
        """The top `k` (5) slices on which the loss is significantly and substantially worse.

        `attributes` is a DataFrame, a dict of columns or an array, whose columns are x0, x1 and
        so on. The attributes that were sealed with the holdout are searched too, or just those
        named in `sealed`. docs/slices.md has the settings.

        Finding nothing costs 1 bit; otherwise about 12 bits, and 15 to 40 for each slice. Raises
        BudgetExhausted unless `k` slices could be paid for, and LimitExceeded for too large a
        search.
        """
        chosen = self.metric(metric, pos_label)
        aligner = self.search_aligner(chosen)
        checked, columns = aligner.with_attributes(predictions, attributes, ids, classes)
        body = {
            "predictions": aligner.sendable(checked),
            "attributes": columns,
            "sealed": [sealed] if isinstance(sealed, str) else listed(sealed),
            "metric": chosen.to_json(),
            "k": k,
            "method": method,
            "max_depth": max_depth,
            "min_size": min_size,
            "min_effect": min_effect,
            "alpha": alpha,
            "correction": correction,
            "bins": bins,
            "cap": cap,
        }
        return Slices.parse(self._request("POST", "/slices", body, idempotency_key=idempotency_key))

    def plan(
        self,
        *,
        metric: MetricLike | None = None,
        value: float | None = None,
        certificates: int = 1,
        gates: int = 0,
        disagreement: float | None = None,
        queries: int = 0,
        corrections: int | None = None,
        bits: float = 0.0,
        positives: float | None = None,
        cap: float | None = None,
    ) -> Plan:
        """How precise this holdout's next certificates and gates would be. This is free.

        The arguments are those of `holdoutguard.plan`, and `cap` that of `certify`.
        """
        use = planner.checked_use(queries, corrections, bits, certificates, gates, disagreement)
        now, issued = self._request("GET", ""), self._pages("/certificates", "certificates")
        chosen = self.metric(metric)
        return planner.plan_for_holdout(now, issued, chosen, use, value, positives, cap)

    def metric(self, metric: MetricLike | None = None, pos_label: Label | None = None) -> Metric:
        """That metric, or the default one. Raises InvalidRequest unless it suits this holdout."""
        return choose_metric(metric, self.description, pos_label)

    def search_mask(self) -> Mask:
        """For each row, in the holdout's order, whether searches read it. This is free."""
        if self._search_mask is None:
            mask = self._request("GET", "/search-rows")["mask"] if self.vault_rows else True
            self._search_mask = np.broadcast_to(np.asarray(mask, bool), self.rows)  # read-only
        return self._search_mask

    def aligner(self, metric: MetricLike | None) -> Aligner:
        """What checks and aligns predictions for all rows, for integrations."""
        chosen = self.metric(metric)
        expected = PredictionFormat(chosen.takes, self.rows, self.classes, chosen.positive)
        row_ids = self._row_ids if self.description.has_ids else None
        return Aligner(expected, row_ids, id_name=(self.description.recipe or {}).get("id"))

    def search_aligner(self, metric: MetricLike | None) -> Aligner:
        """The same for a search: it takes all rows or the search rows, and gives the latter."""
        aligner = self.aligner(metric)
        if not self.vault_rows:
            return aligner
        expected = replace(aligner.expected, search_rows=self.search_rows)
        return replace(aligner, expected=expected, search_mask=self.search_mask)

    def _question(
        self,
        predictions: Any,
        baseline: Any,
        metric: Metric,
        ids: Any,
        classes: Any,
        by: Any = None,
    ) -> dict[str, Any]:
        """What all requests about one model share. Text in `by` names a sealed attribute."""
        aligner = self.aligner(metric)
        checked, beaten = aligner.with_baseline(predictions, baseline, ids, classes)
        body: dict[str, Any] = {"predictions": aligner.sendable(checked)}
        if beaten is not None:
            body["baseline"] = aligner.sendable(beaten)
        if by is not None:
            body["by"] = by if isinstance(by, str) else aligner.beside(predictions, _named(by), ids)
        return body | {"metric": metric.to_json()}

    def _row_ids(self) -> RowIds:
        if self._ids is None:
            self._ids = RowIds(self._request("GET", "/ids")["keys"])
        return self._ids

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_ids": None, "_search_mask": None}


def _named(by: Any) -> Any:
    """The values from pandas' `cut` or `to_period` become text."""
    categories = getattr(getattr(by, "dtype", None), "categories", by)
    is_span = str(getattr(categories, "dtype", None)).startswith(("interval", "period"))
    return by.astype(str) if is_span else by
