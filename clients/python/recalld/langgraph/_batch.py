"""LangGraph's operations as calls on one scope."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from langgraph.store.base import (
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

from recalld._integration import in_batches
from recalld._models.admin import Limits
from recalld._models.memories import Memory, NewMemory
from recalld._models.values import RecallMode
from recalld._operations import corrections, memories
from recalld._operations.tenant import PAGE_SIZE, Tenant
from recalld._transport.calls import Call, Steps
from recalld._wire.values import invalid
from recalld.errors import NotFoundError
from recalld.langgraph import _items as items
from recalld.langgraph._filters import Filter


@dataclass
class Batch:
    tenant: Tenant
    scope: dict[str, Any]
    limits: Limits
    index_fields: Sequence[str]
    mode: RecallMode

    def run(self, ops: Sequence[Op]) -> Steps[list[Result]]:
        """As in LangGraph's own stores, reads come first and a key's last write wins."""
        writes = {items.memory_id(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}
        puts = [
            items.to_memory(op, self.index_fields, self.limits)
            for op in writes.values()
            if op.value is not None
        ]
        results: list[Result] = []
        to_renew: set[str] = set()
        for op in ops:
            if isinstance(op, GetOp):
                results.append((yield from self._get(op, to_renew)))
            elif isinstance(op, SearchOp):
                results.append((yield from self._search(op, to_renew)))
            elif isinstance(op, ListNamespacesOp):
                results.append((yield from self._list_namespaces(op)))
            elif isinstance(op, PutOp):
                results.append(None)
            else:
                raise invalid("ops", "must hold LangGraph's operations", [op])
        for ids in in_batches(sorted(to_renew), len, self.limits):
            yield memories.renew_memories(self.tenant, ids, **self.scope)
        yield from self._put(puts)
        # Deletions go last, so that a refused put loses nothing.
        for memory_id, write in writes.items():
            if write.value is None:
                yield corrections.forget(self.tenant, memory_id, purge=True, **self.scope)
        return results

    def _put(self, puts: Sequence[NewMemory]) -> Steps[None]:
        if len(puts) == 1:  # The server's quickest write.
            given = {field.name: getattr(puts[0], field.name) for field in fields(NewMemory)}
            yield memories.remember(self.tenant, **given, **self.scope)
            return
        for batch in in_batches(puts, items.size, self.limits):
            yield memories.batch_remember(self.tenant, batch, **self.scope)

    def _get(self, op: GetOp, to_renew: set[str]) -> Steps[Item | None]:
        memory_id = items.memory_id(op.namespace, op.key)
        try:
            memory: Memory = yield memories.get_memory(self.tenant, memory_id, **self.scope)
        except NotFoundError as error:
            if error.reason != "ERROR_REASON_MEMORY_NOT_FOUND":
                raise
            return None
        if not memory.active:
            return None
        if op.refresh_ttl and memory.ttl:
            to_renew.add(memory.id)
        return Item(**items.item_fields(memory))

    def _search(self, op: SearchOp, to_renew: set[str]) -> Steps[list[SearchItem]]:
        _check_page(op)
        wanted = Filter(op.filter)
        path = items.to_path(op.namespace_prefix)
        where, any_of, exact = wanted.where, wanted.any_of, wanted.exact
        if (where or any_of) and (yield self._recall(path_prefix=path, tags=[items.WIDE], limit=1)):
            where, any_of, exact = [], [], False
        query = items.well_formed(op.query or "").strip()[: self.limits.max_query_chars]
        offset, to_skip = (op.offset, 0) if exact else (0, op.offset)
        # By id, since a write between two pages can show an item on both.
        found: dict[str, SearchItem] = {}
        expiring = set()
        while (missing := to_skip + op.limit - len(found)) > 0:
            hits = yield self._recall(
                query=query,
                path_prefix=path,
                tags=[items.INDEXED] if query else (),
                where=where,
                any_of=any_of,
                offset=offset,
                limit=min(
                    missing if exact else max(missing, offset, PAGE_SIZE), self.limits.max_limit
                ),
            )
            for hit in hits:
                score = hit.relevance if self.mode == "semantic" else hit.score
                item = SearchItem(**items.item_fields(hit.memory), score=score if query else None)
                if exact or wanted.accepts(item.value):
                    found[hit.memory.id] = item
                    if hit.memory.ttl:
                        expiring.add(hit.memory.id)
            offset += len(hits)
            if not hits or offset >= hits.total:
                break
        page = list(found)[to_skip : to_skip + op.limit]
        if op.refresh_ttl:
            to_renew.update(expiring.intersection(page))
        return [found[memory_id] for memory_id in page]

    def _list_namespaces(self, op: ListNamespacesOp) -> Steps[list[tuple[str, ...]]]:
        _check_page(op)
        if op.max_depth is not None and op.max_depth < 1:
            raise invalid("max_depth", "must be at least 1", op.max_depth)
        conditions = op.match_conditions or ()
        prefix = max(map(_literal_prefix, conditions), key=len, default=())
        paths = yield memories.list_paths(
            self.tenant, items.to_path(prefix), page_size=self.limits.max_limit, **self.scope
        )
        found = set()
        for path in paths:
            if (namespace := items.from_path(path)) is None:
                if not (hits := (yield self._recall(path_prefix=path, limit=1))):
                    continue
                namespace = tuple(items.item_fields(hits[0].memory)["namespace"][: len(path) - 1])
            if all(_matches(condition, namespace) for condition in conditions):
                found.add(namespace[: op.max_depth])
        return sorted(found, key=".".join)[op.offset : op.offset + op.limit]

    def _recall(self, **request: Any) -> Call[Any]:
        return memories.recall(self.tenant, mode=self.mode, **request, **self.scope)


def _check_page(op: SearchOp | ListNamespacesOp) -> None:
    for name, number in (("limit", op.limit), ("offset", op.offset)):
        if number < 0:
            raise invalid(name, "must not be negative", number)


def _literal_prefix(condition: MatchCondition) -> tuple[str, ...]:
    if condition.match_type not in ("prefix", "suffix"):
        raise invalid("match_type", "must be prefix or suffix", condition.match_type)
    path = tuple(condition.path) if condition.match_type == "prefix" else ()
    return path[: path.index("*")] if "*" in path else path


def _matches(condition: MatchCondition, namespace: tuple[str, ...]) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::step], namespace[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(
        wanted in ("*", label) for wanted, label in pairs
    )
