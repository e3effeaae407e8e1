"""A log entry in a few words, for the terminal, the web pages and spreadsheets alike."""

from collections.abc import Callable, Mapping
from typing import Any

Details = Mapping[str, Any]


def summarise(entry: Mapping[str, Any]) -> str:
    """What `entry` disclosed or changed. It is "" if only another release can read it."""
    try:
        return _BY_KIND[entry["kind"]](entry["details"])
    except (LookupError, TypeError):
        return ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _seal(details: Details) -> str:
    rows = f", {counted(details['rows'], 'row')}" if "rows" in details else ""
    overridden = ", ".join(details["overridden"])
    return f"sealed {details['name']}{rows}" + (overridden and f"; overrode: {overridden}")


def _budget(details: Details) -> str:
    cause = ", as a backup was restored" if "restored_from" in details else ""
    return f"from {details['before']:,.10g} to {details['after']:,.10g}{cause}"


def _token(details: Details) -> str:
    allowance = "" if details["allowance"] is None else f", allowance {details['allowance']:g}"
    return f"{details['role']} token for {details['name']}{allowance}"


def _query(details: Details) -> str:
    answers = details["answers"]
    if len(answers) == 1:
        said = _answer(answers[0])
    else:
        revealed = sum(answer["source"] == "holdout" for answer in answers)
        said = f"{counted(len(answers), 'answer')}, {revealed:,} from the holdout"
    return said + ("; cut short" if "cut_short" in details else "")


def _answer(answer: Details) -> str:
    if answer["source"] == "estimate":
        return f"estimate {answer['value']:.4g} stands"
    if "improved" in answer:
        return f"{'new best' if answer['improved'] else 'best is still'} {answer['value']:.4g}"
    return f"estimate {answer['estimate']:.4g} corrected to {answer['value']:.4g}"


def _step(details: Details) -> str:
    if details["index"] is None:
        return f"none of {counted(details['candidates'], 'candidate')} passed"
    return f"rank {details['rank']:,} of {details['candidates']:,} won; {_answer(details)}"


def _certificate(details: Details) -> str:
    low = "-inf" if details["low"] is None else f"{details['low']:.4g}"
    return f"{details['metric']} {details['value']:.4g} in [{low}, {details['high']:.4g}]"


def _refusal(details: Details) -> str:
    needed, left = details["needed"], details["remaining"]
    return f"needed {needed:.4g}, with {left:.4g} left ({details['scope']})"


def _slices(details: Details) -> str:
    found = details["slices"]
    first = f", first: {found[0]['description']}" if found else ""
    return counted(len(found), "slice") + first


def _exploration(details: Details) -> str:
    outcomes = ", ".join(details["outcomes"])
    return f"{details['discoveries']:,} of {counted(details['pairs'], 'pair')} found for {outcomes}"


def _inference(details: Details) -> str:
    selected = details["coefficients"]
    found = sum(each["discovery"] for each in selected)
    return f"{details['outcome']}: {details['method']} chose {len(selected):,}; {found:,} held up"


def _permutation_test(details: Details) -> str:
    return f"{details['outcome']}: error {details['error']:.4g}, p = {details['p_value']:.3g}"


_BY_KIND: dict[str, Callable[[Details], str]] = {
    "start": lambda _: "the service's first start",
    "reset": lambda _: "replaced the admin token",
    "restore": lambda details: f"restored the backup of {details['taken']}",
    "rotation": lambda _: "rotated the sealing key",
    "seal": _seal,
    "budget": _budget,
    "token": _token,
    "revocation": lambda details: "of " + ", ".join(each["name"] for each in details["tokens"]),
    "retire": lambda _: "erased the sealed data",
    "run": lambda details: f"started {details['mechanism']} on {details['metric']}",
    "calibration": lambda _: "disclosed nothing",
    "query": _query,
    "step": _step,
    "certificate": _certificate,
    "refusal": _refusal,
    "slices": _slices,
    "exploration": _exploration,
    "expansion": lambda details: f"opened {details['group']}",
    "inference": _inference,
    "permutation_test": _permutation_test,
}

KINDS = tuple(_BY_KIND)
