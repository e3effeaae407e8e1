"""The fault harness, briefly. `python -m benchmarks.faults` runs it at length."""

from types import SimpleNamespace

import pytest

from tests.support import faults
from tests.support.workload import Findings, reconcile

BRIEFLY = {
    "server": faults.FAULTS["server"],
    "sentinel": [faults.isolate_then_kill_primary, faults.force_failover],
    "cluster": [faults.kill_primary],
}


@pytest.mark.parametrize("topology", BRIEFLY)
def test_every_answer_received_is_charged_exactly_once(topology, tmp_path):
    with faults.rig_for(topology, tmp_path, clients=4, seed=0) as rig:
        for fault in BRIEFLY[topology]:
            rig.suffer(fault)
        rig.workload.stop()

        findings = rig.workload.findings()

    assert findings.received > 0
    assert findings == Findings(findings.received)


def entry(*estimates, total=10):
    answers = [{"value": estimate, "cost_bits": 1} for estimate in estimates]
    cost, details = len(answers), {"answers": answers}
    return SimpleNamespace(kind="query", token="job", cost_bits=cost, total=total, details=details)


@pytest.mark.parametrize(
    ("log", "fault"),
    [
        ([entry(0.1)], "uncharged"),
        ([entry(0.1, 0.2), entry(0.2)], "charged_twice"),
        ([entry(0.1, 0.2, 0.3)], "charged_but_undelivered"),
        ([entry(0.1, 0.2, total=1)], "overspent"),
    ],
)
def test_the_comparison_notices_each_kind_of_fault(log, fault):
    findings, budget = Findings(), SimpleNamespace(spent=sum(each.cost_bits for each in log))

    reconcile({0.1: (0.1, 1), 0.2: (0.2, 1)}, [entry(), *log], budget, findings)

    assert getattr(findings, fault) == 1
    assert not findings.is_clean
