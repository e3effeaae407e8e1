"""Lets what release 0.2.0 pickled load again: handles, answers, and fitted searches with both.

A pickle names each class by its module. Those that have since moved are all found here.
"""

import sys
from types import ModuleType
from typing import Any

from holdoutguard.http.transport import PickledToken, Transport
from holdoutguard.inputs.alignment import Aligner
from holdoutguard.planning.plans import Plan
from holdoutguard.results.answers import Answer, Winner
from holdoutguard.results.base import Entry, TokenInfo, Total
from holdoutguard.results.budget import Budget
from holdoutguard.results.certificates import Certificate, Gate
from holdoutguard.results.slices import Condition, Slice, Slices
from holdoutguard.tables.results import Exploration
from holdoutguard_core.metrics.metric import Metric


def _metric_from(saved: Metric, state: dict[str, Any]) -> None:
    vars(saved).update(vars(Metric(state["name"], state["pos_label"])))
    saved.positive, saved.takes, saved.__class__ = state["positive"], state["takes"], Metric


_MOVED: dict[str, list[type]] = {
    "holdoutguard.alignment": [Aligner],
    "holdoutguard.answers": [Answer, Winner],
    "holdoutguard.budget": [Budget],
    "holdoutguard.certificates": [Certificate, Gate],
    "holdoutguard.forecast": [Plan],
    "holdoutguard.pickled_token": [PickledToken],
    "holdoutguard.results": [Entry, TokenInfo, Total],
    "holdoutguard.slices": [],
    "holdoutguard.slices.results": [Condition, Slice, Slices],
    "holdoutguard.tables.exploration": [Exploration],
    "holdoutguard.transport": [Transport],
    "holdoutguard_core.metrics.names": [type("Metric", (Metric,), {"__setstate__": _metric_from})],
}

for _name, _classes in _MOVED.items():
    _module = sys.modules.setdefault(_name, ModuleType(_name))
    vars(_module).update({each.__name__: each for each in _classes})
