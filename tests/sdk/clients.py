"""Lets one plain test drive either client."""

from collections.abc import AsyncIterator

import recalld

PNG = b"\x89PNG\r\n\x1a\n" + bytes(32)


class Awaited:
    """Drives an asyncio object from a plain test."""

    def __init__(self, inner, runner):
        self.inner, self.runner = inner, runner

    def __len__(self):
        return len(self.inner)

    def __getattr__(self, name):
        member = getattr(self.inner, name)
        if not callable(member):
            return member
        return lambda *args, **kwargs: self._settled(member(*args, **kwargs))

    def _settled(self, result):
        if isinstance(result, recalld.AsyncClient):
            return Awaited(result, self.runner)
        if isinstance(result, AsyncIterator):
            return self._items(result)
        return self.runner.run(result)

    def _items(self, iterator):
        async def step():
            return await anext(iterator, None)

        while (item := self.runner.run(step())) is not None:
            yield item


def persistent_memory(client, *args, **kwargs):
    if isinstance(client, Awaited):
        return Awaited(recalld.AsyncPersistentMemory(client.inner, *args, **kwargs), client.runner)
    return recalld.PersistentMemory(client, *args, **kwargs)


def exchange(text):
    return [recalld.Message("user", text), recalld.Message("assistant", f"re: {text}")]
