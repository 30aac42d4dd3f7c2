"""The tools' argument types. A model reads their descriptions."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field


def _one_as_list(value: Any) -> Any:
    return ([value] if value else []) if isinstance(value, str) else value


def _split_at_slashes(value: Any) -> Any:
    return [label for label in value.split("/") if label] if isinstance(value, str) else value


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the year must be from 1 to 9999") from None


Tags = Annotated[tuple[str, ...], BeforeValidator(_one_as_list)]
Path = Annotated[tuple[str, ...], BeforeValidator(_split_at_slashes)]
Instant = Annotated[datetime, AfterValidator(_in_utc)]
Kind = Literal["fact", "preference", "correction", "procedure", "context"]
EntryKind = Literal["message", "summary"]
Importance = Annotated[int, Field(ge=1, le=10)]
Int64 = Annotated[int, Field(ge=0, lt=2**53)]
MemoryId = Annotated[str, Field(description="A memory's id, from recall or remember.")]
Offset = Annotated[Int64, Field(description="A previous result's next_offset.")]
Limit = Annotated[int, Field(ge=1, le=50, description="The most results to return.")]
Mode = Annotated[
    Literal["hybrid", "semantic", "keyword", "match"],
    Field(description="hybrid: meaning and keywords. match: every word, as a substring."),
]
IncludeUnrelated = Annotated[
    bool, Field(description="Also give the closest of those that seem unrelated to the query.")
]
