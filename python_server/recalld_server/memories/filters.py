"""A MemoryFilter as SQL."""

from recalld.v1 import memory_pb2 as pb
from recalld_server.db.values import to_json
from recalld_server.errors import check_limit, invalid
from recalld_server.memories.drafts import check_path, check_tags
from recalld_server.requests import checks
from recalld_server.requests.metadata import read_value
from recalld_server.search.corpus import Condition
from recalld_server.settings import Settings

_MAX_CONDITIONS = 64
_ORDERINGS = {
    pb.COMPARISON_LESS: "<",
    pb.COMPARISON_LESS_OR_EQUAL: "<=",
    pb.COMPARISON_GREATER: ">",
    pb.COMPARISON_GREATER_OR_EQUAL: ">=",
}
_STORED = "t.metadata -> {0}::text"


def read_filter(given: pb.MemoryFilter, settings: Settings) -> Condition:
    condition = Condition()
    if not given.ByteSize():
        return condition
    if given.tags:
        check_tags("filter.tags", given.tags, settings)
        condition.add("t.tags @> {0}::text[]", list(given.tags))
    if given.kind:
        checks.check_enum("filter.kind", given.kind, pb.MemoryKind)
        condition.add("t.kind = {0}", given.kind)
    if given.memory_type:
        checks.check_enum("filter.memory_type", given.memory_type, pb.MemoryType)
        condition.add("t.memory_type = {0}", given.memory_type)
    if given.min_importance:
        checks.check_range("filter.min_importance", given.min_importance, 1, 10)
        condition.add("t.importance >= {0}", given.min_importance)
    if given.HasField("pinned"):
        # Not a parameter, so that a prepared plan can use the partial index.
        condition.add("t.pinned" if given.pinned else "NOT t.pinned")
    condition.add_time_range(given)
    if given.path_prefix:
        check_path("filter.path_prefix", given.path_prefix)
        add_path_prefix(condition, list(given.path_prefix))
    check_limit("filter.metadata", len(given.metadata), _MAX_CONDITIONS, "conditions")
    for place, test in enumerate(given.metadata):
        _add_metadata(condition, f"filter.metadata[{place}]", test, settings)
    return condition


def add_path_prefix(condition: Condition, labels: list[str]) -> None:
    condition.add("t.path[1 : cardinality({0}::text[])] = {0}::text[]", labels)


def _add_metadata(
    condition: Condition, field: str, test: pb.MetadataCondition, settings: Settings
) -> None:
    check_limit(f"{field}.key", len(test.key.encode()), settings.max_metadata_bytes, "bytes")
    checks.check_no_nul(f"{field}.key", test.key)
    checks.check_enum(f"{field}.op", test.op, pb.Comparison)
    value = read_value(f"{field}.value", test.value, settings)
    if test.op == pb.COMPARISON_IN:
        if not isinstance(value, list):
            raise invalid(f"{field}.value", "must be a list for COMPARISON_IN", value)
        clause = f"{_STORED} IN (SELECT jsonb_array_elements({{1}}::jsonb))"
    elif test.op not in _ORDERINGS:
        clause = f"{_STORED} {'<>' if test.op == pb.COMPARISON_NOT_EQUAL else '='} {{1}}::jsonb"
    elif isinstance(value, str):
        clause = (
            f"jsonb_typeof({_STORED}) = 'string' AND (t.metadata ->> {{0}}::text) COLLATE \"C\""
            f" {_ORDERINGS[test.op]} ({{1}}::jsonb ->> 0)"
        )
    elif isinstance(value, int | float) and not isinstance(value, bool):
        clause = (
            f"jsonb_typeof({_STORED}) = 'number' AND {_STORED} {_ORDERINGS[test.op]} {{1}}::jsonb"
        )
    else:
        raise invalid(f"{field}.value", "must be a number or text to be ordered", to_json(value))
    condition.add(clause, test.key, to_json(value))
