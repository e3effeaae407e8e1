"""Turns a run that was open under format 1 or 2 into one of today's."""

from typing import Any

from holdoutguard_core.description import Description
from holdoutguard_core.metrics.metric import Metric


def carry_on(record: Description, public: dict[str, Any]) -> dict[str, Any]:
    """The run's new public state, from which `verify` prices its later answers.

    Its encrypted state stays as it is. The holdout's answer counts start again at the upgrade, so
    the run gives up the prior that it took from them.
    """
    settings = dict(public["settings"])
    if settings.pop("code", None) is None:
        settings = _missing_from_format_1(record, settings) | settings
    tally = {name: each for name, each in public["tally"].items() if name != "version"}
    settings |= {"parameters": {}, "prior": [0, 0]}
    return public | {"settings": settings, "tally": tally}


def _missing_from_format_1(record: Description, settings: dict[str, Any]) -> dict[str, Any]:
    """The last class was always the positive one, and a cap not the holdout's was chosen."""
    kind, cap = Metric(settings["metric"]).definition, settings["cap"]
    chosen = kind.takes_cap and cap != kind.default_cap(record.summary)
    return {
        "pos_label": record.classes[-1] if kind.has_positive_class else None,
        "chosen_cap": cap if chosen else None,
    }
