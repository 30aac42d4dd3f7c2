"""A local server that answers /rerank as Cohere documents it, and fails as FakeOpenAI does."""

import json

from tests.support.fake_openai import FakeOpenAI


class FakeReranker(FakeOpenAI):
    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        self.behaviour, self.upcoming, self.requests = "ok", [], []
        self.score = lambda text: 0.9999 if "zebra" in text else 0.0001
        self.spoil = lambda results: results

    def answer(self, request):
        answer = super().answer(request)
        if request.path != "/v1/rerank" or not answer or answer[0] != 404:
            return answer
        results = [
            {"index": index, "relevance_score": self.score(text)}
            for index, text in enumerate(request.body["documents"])
        ]
        results.sort(key=lambda result: -result["relevance_score"])
        reply = {"id": "1", "results": self.spoil(results[: request.body.get("top_n")]), "meta": {}}
        return 200, json.dumps(reply)
