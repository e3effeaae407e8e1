"""How a file was split. It is stored with the holdout, so that the next split can follow it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from holdoutguard.files.table_file import TableFile
from holdoutguard_core.errors import InvalidRequest

DEFAULT_FRACTION = 0.25


@dataclass(frozen=True)
class Recipe:
    """The user's choices, and then what `split` settled. It is public, and tells of no label."""

    label: str = ""
    id: str | None = None
    group: str | None = None
    weight: str | None = None
    attributes: Sequence[str] = ()
    drop: Sequence[str] = ()
    time: str | None = None
    time_format: str | None = None
    fraction: float | None = None
    independent: bool | None = None
    duplicates: bool | None = None
    """Whether equal rows are copies of one case. None until there are any."""
    key: Sequence[str] = ()
    """The columns that a row is known by: one of ids if `key_is_id`, or else its features."""
    key_is_id: bool | None = None
    cut: float | None = None
    """The time at which the holdout begins."""
    block: float | None = None
    """The length of a block of time: 0 for each moment, and None if rows are independent."""
    row_order: Sequence[int] = ()
    """The rows' count and two checksums, if equal rows are told apart by their order."""
    landmarks: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Hashes of a few holdout rows' features, by column, to find them if their keys change."""
    despite: Sequence[str] = ()
    """The ids of earlier holdouts that the user overrode."""

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{name: given[name] for name in cls.__dataclass_fields__ if name in given})

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in (None, (), [])}

    @property
    def keying(self) -> tuple[Any, ...]:
        """Equal for recipes that give a file's rows the same keys and labels."""
        return self.label, bool(self.key_is_id), *self.key

    @property
    def sides_by_features(self) -> bool:
        """Whether `split` deals by features alone, so that an edited row is a new one."""
        return self.fraction is not None and not (self.key_is_id or self.group or self.time)

    def fits(self, table: TableFile) -> bool:
        """Whether the file has the columns that rows are known and dealt by."""
        needed = [*self.key, *filter(None, [self.group, self.time])]
        return bool(self.key or self.time) and all(map(table.find, needed))

    def following(self, earlier: Self, names: Iterable[str]) -> Self:
        """The same, with the `earlier` recipe's value for each of `names` that was not chosen."""
        unset = (name for name in names if getattr(self, name) in (None, (), []))
        return replace(self, **{name: getattr(earlier, name) for name in unset})

    def in_file(self, table: TableFile) -> Self:
        """The same, with the columns spelt as in the file. Each must be there."""
        single = (self.id, self.group, self.time, self.weight)
        id_, group, time, weight = (name and table.column(name) for name in single)
        lists = (self.attributes, self.drop, self.key)
        attributes, drop, key = ([*map(table.column, names)] for names in lists)
        label = table.column(self.label)
        if label in (id_, group, time, weight, *attributes, *drop):
            raise InvalidRequest(f"{label!r} is the label, and cannot serve as anything else.")
        if id_ in (*drop, *attributes):
            raise InvalidRequest(f"Analysts need the ids in {id_!r}. To hide them, leave --id out.")
        spelt = replace(self, label=label, id=id_, group=group, time=time, weight=weight)
        return replace(spelt, attributes=attributes, drop=drop, key=key)


class Question(InvalidRequest):
    """A choice that only the user can make. `answer` is the likeliest, as changes to the recipe."""

    def __init__(self, message: str, **answer: Any) -> None:
        super().__init__(message)
        self.answer = answer
