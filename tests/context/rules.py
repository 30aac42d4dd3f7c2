"""Each provider's documented rules of order and pairing, as checks of a prompt."""

import json
import re

FORMATS = {
    "chat": "CONTEXT_FORMAT_OPENAI_CHAT",
    "responses": "CONTEXT_FORMAT_OPENAI_RESPONSES",
    "anthropic": "CONTEXT_FORMAT_ANTHROPIC",
    "gemini": "CONTEXT_FORMAT_GEMINI",
    "vercel": "CONTEXT_FORMAT_VERCEL",
}


def assemble(api, session, shape, max_tokens=2000, **fields):
    """The prompt, which has passed its provider's rules, and the whole reply."""
    reply = api.AssembleContext(
        session=session, max_tokens=max_tokens, format=FORMATS[shape], **fields
    )
    prompt = json.loads(reply.prompt_json)
    assert 0 < reply.token_count <= max_tokens
    CHECKS[shape](prompt)
    return prompt, reply


def messages_of(prompt):
    return prompt.get("messages") or prompt.get("input") or prompt["contents"]


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def text_of(value):
    return "\n".join(strings(value))


def check_chat(prompt):
    assert set(prompt) == {"messages"} and prompt["messages"]
    waiting = []
    for message in prompt["messages"]:
        role, content = message["role"], message.get("content")
        assert role in ("system", "developer", "user", "assistant", "tool")
        if role == "tool":
            waiting.remove(message["tool_call_id"])
            assert isinstance(content, str)
            continue
        assert not waiting, "only results may follow calls"
        assert content or message["tool_calls"]
        if isinstance(content, list):
            allowed = ("text", "image_url") if role == "user" else ("text",)
            assert all(part["type"] in allowed for part in content)
        for call in message.get("tool_calls", ()):
            assert role == "assistant" and 0 < len(call["id"]) <= 40
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            waiting.append(call["id"])
        assert len(set(waiting)) == len(waiting)
    assert not waiting


def check_responses(prompt):
    assert set(prompt) <= {"instructions", "input"} and prompt["input"]
    items, waiting, made = prompt["input"], set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        match item.get("type", "message"):
            case "function_call":
                assert item["call_id"] not in made
                assert isinstance(json.loads(item["arguments"]), dict)
                waiting.add(item["call_id"])
                made.add(item["call_id"])
            case "function_call_output":
                waiting.remove(item["call_id"])
            case "reasoning":
                assert following.get("id"), "reasoning needs the item that it led to"
            case kind:
                assert kind == "message" and item["content"]
                assert item["role"] != "user" or not waiting
                if isinstance(item["content"], list):
                    start = "output_" if item["role"] == "assistant" else "input_"
                    assert all(part["type"].startswith(start) for part in item["content"])
    assert not waiting


def check_anthropic(prompt):
    assert set(prompt) <= {"system", "messages"}
    messages, waiting, made = prompt["messages"], [], set()
    assert [m["role"] for m in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
    for message in messages:
        assert set(message) == {"role", "content"} and message["content"]
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        assert sorted(b.get("tool_use_id", "") for b in blocks[: len(waiting)]) == sorted(waiting)
        blocks, waiting = blocks[len(waiting) :], []
        for block in blocks:
            match block["type"], message["role"]:
                case "text", _:
                    assert block["text"].strip() and not waiting
                case "tool_use", "assistant":
                    assert re.fullmatch(r"[\w-]+", block["id"]) and block["id"] not in made
                    assert isinstance(block["input"], dict)
                    waiting.append(block["id"])
                    made.add(block["id"])
                case "thinking", "assistant":
                    assert block["signature"]
                case other:
                    assert other == ("image", "user")


def check_gemini(prompt):
    assert set(prompt) <= {"systemInstruction", "contents"}
    contents, waiting, before = prompt["contents"], [], None
    assert contents[0]["role"] == contents[-1]["role"] == "user"
    for content in contents:
        role, parts = content["role"], content["parts"]
        assert set(content) == {"role", "parts"} and role in ("user", "model") and parts
        assert all("_" not in key and part[key] not in ("", None) for part in parts for key in part)
        answered = [p["functionResponse"] for p in parts if "functionResponse" in p]
        assert [(a["name"], a.get("id")) for a in answered] == waiting
        assert all(isinstance(a["response"], dict) for a in answered)
        assert not answered or (role == "user" and len(answered) == len(parts))
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        assert not calls or (role, before) == ("model", "user")
        waiting, before = [(call["name"], call.get("id")) for call in calls], role
    assert not waiting


def check_vercel(prompt):
    assert set(prompt) <= {"system", "messages"}
    messages, waiting, made = prompt["messages"], [], set()
    assert messages[0]["role"] == "user" and messages[-1]["role"] != "assistant"
    for message in messages:
        role, content = message["role"], message["content"]
        assert content and (role == "tool") == bool(waiting)
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            match part["type"], role:
                case "tool-call", "assistant":
                    assert part["toolCallId"] not in made and isinstance(part["input"], dict)
                    waiting.append(part["toolCallId"])
                    made.add(part["toolCallId"])
                case "tool-result", "tool":
                    assert part["toolName"] and set(part["output"]) == {"type", "value"}
                    waiting.remove(part["toolCallId"])
                case "text", "user" | "assistant":
                    assert part["text"].strip()
                case other:
                    assert other in (("file", "user"), ("reasoning", "assistant"))
    assert not waiting


CHECKS = {
    "chat": check_chat,
    "responses": check_responses,
    "anthropic": check_anthropic,
    "gemini": check_gemini,
    "vercel": check_vercel,
}
