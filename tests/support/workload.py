"""Concurrent clients that remember every answer, and the comparison of that with the log.

Each candidate is sent with an estimate that no other has. The log keeps it, so it names the answer.
"""

import itertools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from holdoutguard import BudgetExhausted, Client
from tests.support.helpers import with_error
from tests.support.servers import eventually

ROWS, ERROR = 2000, 0.2
ALLOWANCE = 150
_MOST_REQUESTS = 1_000_000


@dataclass
class Findings:
    received: int = 0
    uncharged: int = 0
    charged_twice: int = 0
    altered: int = 0
    charged_but_undelivered: int = 0
    overspent: int = 0
    unbalanced: int = 0

    @property
    def is_clean(self):
        return self == Findings(self.received)


def reconcile(received, entries, budget, findings):
    """Add to `findings` how `received`, by estimate, differs from one holdout's log and budget."""
    logged = [each for e in entries if e.kind == "query" for each in e.details["answers"]]
    times = Counter(map(_estimate_of, logged))
    as_logged = {_estimate_of(each): (each["value"], each["cost_bits"]) for each in logged}
    findings.received += len(received)
    findings.uncharged += len(received.keys() - times.keys())
    findings.charged_twice += sum(count > 1 for count in times.values())
    findings.charged_but_undelivered += len(times.keys() - received.keys())
    findings.altered += sum(as_logged.get(name, got) != got for name, got in received.items())
    by_token = Counter()
    for entry in entries:
        by_token[entry.token] += _micro(entry.cost_bits)
        findings.overspent += by_token.total() > _micro(entry.total)
    findings.overspent += by_token["rationed"] > _micro(ALLOWANCE)
    paid = sum(_micro(cost) for _, cost in received.values())
    sealing = _micro(entries[0].cost_bits)
    findings.unbalanced += not (paid + sealing == by_token.total() == _micro(budget.spent))


def _estimate_of(answer):
    """Estimates are 1e-9 apart. One that stands is logged with its run's shift added."""
    return round(answer.get("estimate", answer["value"] - answer.get("shift", 0)), 9)


def _micro(bits):
    return round(bits * 1e6)


class Workload:
    """Most clients share runs on a roomy holdout. The rest race for a tight one's last bits."""

    def __init__(self, admin, urls, clients, seed):
        rng = np.random.default_rng(seed)
        self._labels = {name: rng.integers(0, 2, ROWS) for name in ("roomy", "tight")}
        self.holdouts = {
            name: admin.seal(name, self._labels[name], budget_bits=bits, vault=0)
            for name, bits in (("roomy", 1e6), ("tight", 100))
        }
        self.received = {name: {} for name in self.holdouts}
        self.requests, self.refusals = [0] * clients, [0] * clients
        self._serial, self._gate, self._done = itertools.count(), threading.Event(), False
        self._pool = ThreadPoolExecutor(clients)
        self._clients = [
            self._pool.submit(self._ask, number, self._join(number, urls), child)
            for number, child in enumerate(rng.spawn(clients))
        ]

    def _join(self, number, urls):
        holdout = self.holdouts["tight" if number % 4 == 3 else "roomy"]
        rationed = {"name": "rationed", "allowance_bits": ALLOWANCE}
        token = holdout.issue_token(**(rationed if number == 3 else {"name": f"job-{number}"}))
        client = Client(urls[number // 2 % len(urls)], token)
        return client.holdout(holdout.name).start_run(name=f"run-{number % 3}")

    def _ask(self, number, run, rng):
        name = run.holdout.name
        predictions = with_error(self._labels[name], ERROR)
        for _ in range(_MOST_REQUESTS):
            self._gate.wait()
            if self._done:
                return
            # One estimate in ten is far off, and gets a costly correction.
            offsets = 0.1 * (rng.random(rng.choice([1, 1, 1, 8])) < 0.1)
            estimates = [float(ERROR + each + next(self._serial) * 1e-9) for each in offsets]
            try:
                answers = run.query_many([predictions] * len(estimates), estimates)
            except BudgetExhausted as refusal:
                answers = refusal.answers
                self.refusals[number] += 1
            for estimate, answer in zip(estimates, answers, strict=False):
                self.received[name][round(estimate, 9)] = answer.value, answer.cost_bits
            self.requests[number] += 1

    @property
    def answers(self):
        return sum(map(len, self.received.values()))

    @contextmanager
    def running(self):
        """Clients are busy throughout, and each has recovered by itself at the end."""
        tight = self.holdouts["tight"]
        tight.set_budget(tight.budget().total + 60)
        self._gate.set()
        self.await_progress()
        yield
        self.await_progress()
        self._gate.clear()

    def await_progress(self):
        before = list(self.requests)

        def all_moved():
            for client in self._clients:
                if client.done():
                    client.result()  # raises what ended it
            return all(now > then for now, then in zip(self.requests, before, strict=True))

        eventually(all_moved, 90)

    def stop(self):
        self._done = True
        self._gate.set()
        self._pool.shutdown()

    def findings(self):
        findings = Findings()
        for name, holdout in self.holdouts.items():
            reconcile(self.received[name], list(holdout.audit()), holdout.budget(), findings)
        return findings
