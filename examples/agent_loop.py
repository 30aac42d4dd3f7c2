"""An agent that remembers across sessions. The model is scripted, so it needs no API key.

Start a server with `recalld serve`, then run `python examples/agent_loop.py`.
RECALLD_ADDRESS names a server elsewhere.
"""

import json
import uuid
from typing import Any

import recalld

Chat = list[dict[str, Any]]


def scripted_model(messages: Chat) -> dict[str, Any]:
    """Stands in for a chat completion: it takes and gives OpenAI Chat messages."""
    context, last = messages[0]["content"], messages[-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": "Noted."}
    if last["content"].startswith("I prefer"):
        function = {"name": "remember", "arguments": json.dumps({"content": last["content"]})}
        call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    seat = "an aisle seat, as you prefer" if "aisle" in context else "any free seat"
    return {"role": "assistant", "content": f"I'll book {seat}."}


def answer(client: recalld.Client, user_id: str, session_id: str, text: str) -> str:
    # Relevant memories, older messages and this session's history, within one budget.
    context = client.assemble_context(session_id, text, user_id=user_id, max_tokens=2000)
    system = {"role": "system", "content": f"You book trips.\n\n{context.text}"}

    turn: Chat = [{"role": "user", "content": text}]
    while True:
        reply = scripted_model([system, *turn])
        turn.append(reply)
        if not reply.get("tool_calls"):
            break
        for call in reply["tool_calls"]:
            content = json.loads(call["function"]["arguments"])["content"]
            stored = client.remember(content, user_id=user_id, kind="preference")
            turn.append({"role": "tool", "tool_call_id": call["id"], "content": stored.id})

    # The provider's messages go in as they are, all or nothing.
    client.push_turn(session_id, turn, user_id=user_id)
    return str(reply["content"])


def main() -> None:
    user_id = f"traveller-{uuid.uuid4().hex[:8]}"
    with recalld.Client(app_name="agent-loop") as client:
        for session_id, text in [
            ("monday", "Book me a seat to Lisbon."),
            ("monday", "I prefer aisle seats."),
            ("friday", "Book me a seat to Oslo."),
        ]:
            print(f"[{session_id}] user: {text}")
            print(f"[{session_id}] agent: {answer(client, user_id, session_id, text)}")
    print(f"\nSee what was stored: recalld sessions show monday --app agent-loop --user {user_id}")


if __name__ == "__main__":
    main()
