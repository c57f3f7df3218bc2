"""How much history the receiver keeps."""

from typing import Any

from pydantic import Field, field_validator, model_validator

from stbfilter.config.loader import Model
from stbfilter.config.values import Bytes, Seconds

_OFF = "write 'history: false' to keep none"


class HistoryConfig(Model):
    """The limits of the history. `history: false` is short for `enabled: false`."""

    enabled: bool = True
    max_age_s: Seconds = Field(default=30 * 86400, validation_alias="max_age")
    max_size_bytes: Bytes = Field(default=5_000_000_000, validation_alias="max_size")

    @model_validator(mode="before")
    @classmethod
    def _may_be_a_switch(cls, given: Any) -> Any:
        return {"enabled": given} if isinstance(given, bool | str) else given

    @field_validator("max_age_s")
    @classmethod
    def _age_is_meant(cls, age_s: float) -> float:
        if age_s < 3600:
            raise ValueError(f"the least is 1h; write the unit, as in 30 days, or {_OFF}")
        return age_s

    @field_validator("max_size_bytes")
    @classmethod
    def _size_is_meant(cls, size_bytes: int) -> int:
        if size_bytes < 1_000_000:
            raise ValueError(f"the least is 1 MB; write the unit, as in 5 GB, or {_OFF}")
        return size_bytes
