"""Small conversations for the tests of ranking."""

FILLER = [
    f"We went over {topic} for a while and agreed on nothing much."
    for topic in ("budgets", "parking", "printers", "lunch", "badges", "chairs", "plants", "coffee")
]


def say(content, role="user", **fields):
    return {"role": role, "content": content, **fields}


def chatter():
    return [say(line) for line in FILLER]


def told(*messages):
    return [*chatter(), *messages, *chatter()]


def with_assistant(*messages):
    small_talk = [say(line, ("user", "assistant")[n % 2]) for n, line in enumerate(FILLER)]
    return [*small_talk, *messages, *small_talk]


def contents(hits):
    return [hit.entry.content for hit in hits]


def parts_of(hit):
    return {part.name: part.value for part in hit.score_parts}
