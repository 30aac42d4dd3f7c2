"""What qualifies in each mode, in what order, and what a hit says about itself."""

import math

import pytest

from tests.memories.helpers import (
    HYBRID,
    KEYWORD,
    MATCH,
    MODES,
    SEMANTIC,
    in_new_store,
    notes,
    recalled,
    remember,
    remember_all,
    total,
    vector,
)
from tests.support.api import refused


@pytest.fixture
def api(any_path):
    return any_path


@pytest.fixture
def compass(api, scope):
    """Memories whose cosines to `vector(1)` are 1, 0.6, 0 and -1."""
    directions = {"east": (5,), "northeast": (3, 4), "north": (0, 1), "west": (-1,)}
    memories = [{"id": n, "content": n, "embedding": vector(*d)} for n, d in directions.items()]
    remember_all(api, scope, memories)
    return {"query_embedding": vector(2)}


def test_semantic_mode_orders_by_cosine(api, scope, compass):
    hits = api.recall(scope, "west", mode=SEMANTIC, **compass)
    assert [hit.memory.id for hit in hits] == ["east", "northeast", "north", "west"]
    assert [hit.relevance for hit in hits] == pytest.approx([1, 0.6, 0, -1])
    assert recalled(api, scope, mode=SEMANTIC, limit=1, **compass) == ["east"]


def test_relevance_is_the_cosine_or_unset(api, scope, compass):
    hits = api.recall(scope, "northeast", **compass)
    assert (hits[0].memory.id, hits[0].relevance) == ("northeast", pytest.approx(0.6))
    for query, mode in (("west", KEYWORD), ("west", MATCH), ("", HYBRID)):
        assert not api.recall(scope, query, mode=mode)[0].HasField("relevance")


def test_min_relevance_cuts_all_but_hybrid_hits_that_hold_a_term(api, scope, compass):
    cut = {"min_relevance": 0.6, **compass}
    assert recalled(api, scope, "west", mode=SEMANTIC, **cut) == ["east", "northeast"]
    assert sorted(recalled(api, scope, "west", **cut)) == ["east", "northeast", "west"]
    assert recalled(api, scope, "west", mode=KEYWORD, **cut) == ["west"]
    assert total(api, scope, "west", **cut) == 4
    assert len(recalled(api, scope, "x", mode=SEMANTIC, min_relevance=0, **compass)) == 3


@pytest.mark.parametrize("mode", MODES)
def test_the_parts_of_a_score_add_up_to_it(api, scope, compass, mode):
    hits = api.recall(scope, "north", mode=mode, explain=True, **compass)
    assert hits
    for hit in hits:
        assert sum(part.value for part in hit.score_parts) == pytest.approx(hit.score)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert not api.recall(scope, "north", mode=mode)[0].score_parts


def test_importance_and_recency_only_nudge(api, scope):
    remember(api, scope, "aisle seats on flights", id="apt", importance=1)
    remember(api, scope, "window seats", id="important", importance=6)
    remember(api, scope, "window seats", id="older")
    remember(api, scope, "window seats", id="newer")
    remember(api, scope, "allergic to nuts", id="loud", importance=10)
    assert recalled(api, scope, "aisle seats") == ["apt", "important", "newer", "older", "loud"]


def test_keyword_mode_takes_any_term_and_favours_rare_ones(api, scope):
    texts = {"both": "red kite", "rare": "blue kite", "none": "blue sky"}
    remember_all(api, scope, {**texts, "a": "red car", "b": "red door"})
    assert recalled(api, scope, "red kite", mode=KEYWORD) == ["both", "rare", "b", "a"]
    assert total(api, scope, "red kite", mode=KEYWORD, limit=1) == 4
    assert total(api, scope, "red kite", limit=1) == 5


def test_keywords_ignore_endings_case_and_accents_in_any_script(api, scope):
    found_by = {
        "She was RUNNING late": "runs",
        "Crème brûlée": "CREME",
        "naive plan": "naïve",
        "我们讨论了数据库迁移": "迁移",
        "東京タワーに行った": "タワー",
        "ฉันชอบกินข้าว": "ข้าว",
        "Встреча в Москве": "ВСТРЕЧА",
        "left\0right": "right",
        "Uses Acme™ widgets": "acme",
        "Trial won¹": "won",
        "They co\xadoperate": "cooperate",
        "❤️ always": "❤️",
        "A flat of 80 m²": "m2",
    }
    remember_all(api, scope, [{"content": content} for content in found_by])
    for content, query in found_by.items():
        assert [hit.memory.content for hit in api.recall(scope, query, mode=KEYWORD)] == [content]


def test_match_mode_takes_every_word_as_a_substring(api, scope):
    remember(api, scope, "Deploying ÉCLAIR", id="important", importance=9)
    remember(api, scope, "éclairs, redeployed", id="older")
    remember(api, scope, "éclair", id="newer", parts=[{"text": "deployment"}])
    remember_all(api, scope, {"partial": "deploy", "symbols": "100% of a_b"})
    assert recalled(api, scope, "ploy éCLair", mode=MATCH) == ["important", "newer", "older"]
    assert total(api, scope, "ploy éCLair", mode=MATCH, limit=1) == 3
    assert recalled(api, scope, "%", mode=MATCH) == recalled(api, scope, "_", mode=MATCH)
    assert recalled(api, scope, "%", mode=MATCH) == ["symbols"]


@pytest.mark.parametrize("mode", MODES)
def test_a_blank_query_lists_by_importance_and_then_newest(api, scope, mode):
    for name, importance in (("low", 1), ("older", 5), ("high", 9), ("newer", 5)):
        remember(api, scope, id=name, importance=importance)
    assert recalled(api, scope, " \n", mode=mode) == ["high", "newer", "older", "low"]


@pytest.mark.parametrize("mode", MODES)
def test_queries_are_plain_text_and_scores_are_finite(api, scope, mode):
    odd = ["!!!", "a & !b | (c:*", '"un', "'; --", "\\", "%s {0} %(org)s", "a\0b", "-cat NOT"]
    remember_all(api, scope, [{"content": text} for text in odd])
    for query in odd:
        hits = api.recall(scope, query, mode=mode)
        assert all(math.isfinite(hit.score + hit.relevance) for hit in hits)
        if mode != KEYWORD or any(map(str.isalpha, query)):
            assert query in [hit.memory.content for hit in hits]


@pytest.mark.parametrize("mode", MODES)
def test_offsets_walk_one_stable_order_through_ties(api, scope, mode):
    remember_all(api, scope, [{"id": f"m{n}", "content": "same note"} for n in range(90)])
    whole = recalled(api, scope, "note", mode=mode, limit=100)
    steps = [recalled(api, scope, "note", mode=mode, offset=at) for at in range(0, 100, 10)]
    assert [name for step in steps for name in step] == whole
    assert len(set(whole)) == total(api, scope, "note", mode=mode, offset=500) == 90


@pytest.mark.parametrize("mode", MODES)
def test_a_recall_widens_only_as_it_is_asked(api, scope, mode):
    second = in_new_store(api, scope)
    for store, prefix in ((scope, "default"), (second, "second")):
        for user in ("u1", "u2", ""):
            remember(api, {**store, "user_id": user}, id=f"{prefix}/{user}")

    def found(within, **fields):
        hits = api.recall(within, "note", mode=mode, **fields)
        assert all(hit.memory.id.endswith(f"/{hit.memory.user_id}") for hit in hits)
        assert total(api, within, "note", mode=mode, **fields) == len(hits)
        return sorted(hit.memory.id for hit in hits)

    assert found(scope) == ["default/u1"]
    assert found(second, include_org_wide=True) == ["second/", "second/u1"]
    assert found(scope, all_stores=True) == ["default/u1", "second/u1"]
    assert len(found(scope, all_stores=True, include_org_wide=True)) == 4
    assert found({**scope, "user_id": ""}, include_org_wide=True) == ["default/"]
    assert found({**scope, "user_id": "u3"}, include_org_wide=True) == ["default/"]
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "all_stores"):
        found(second, all_stores=True)


def test_a_keyword_only_hit_comes_first_among_5000(replicas, scope):
    crowd = [{**note, "embedding": vector(1, n / 2500)} for n, note in enumerate(notes(4999))]
    needle = {"id": "needle", "content": "saw ERR_4471 at boot", "embedding": vector(0, 0, 1)}
    remember_all(replicas[0], scope, [*crowd[:2500], needle, *crowd[2500:]])
    for api in replicas:
        assert recalled(api, scope, "ERR_4471", query_embedding=vector(1))[0] == "needle"


def test_match_mode_takes_nul_and_a_dotted_capital_as_they_are(api, scope):
    remember_all(api, scope, {"nul": "a\0b", "city": "İstanbul"})
    assert [recalled(api, scope, q, mode=MATCH) for q in ("\0", "istanbul")] == [["nul"], ["city"]]
