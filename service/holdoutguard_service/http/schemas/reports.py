"""Reports and closings."""

from typing import Any

from holdoutguard_service.http.schemas import fields as f


class By(f.Array):
    """A value for each row, or the name of a sealed attribute."""

    def __init__(self, description: str) -> None:
        super().__init__(f.CELL, f"{description} A value for each row, or a sealed attribute.")
        self.metadata = {**self.metadata, "type": ["array", "string"]}

    def _deserialize(self, value: Any, attr: str | None, data: Any, **options: Any) -> Any:
        return value if isinstance(value, str) else super()._deserialize(value, attr, data)
