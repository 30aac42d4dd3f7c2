"""A local ExtractorService. It answers as examples/extractor.py does, or as `script` says."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from examples.extractor import Extractor
from recalld.v1.extractor_pb2 import ExtractRequest, ExtractResponse


def by_rules(request, context=None):
    answer = Extractor().Extract(request, context)
    answer.input_tokens, answer.output_tokens = 100, 10
    return answer


class ScriptedExtractor:
    def __init__(self):
        # Takes the request and the call's context. Returns a response, its fields, or raw bytes.
        self.script = by_rules
        self.requests = []
        self.closing = threading.Event()
        handler = grpc.unary_unary_rpc_method_handler(self._extract, ExtractRequest.FromString)
        service = grpc.method_handlers_generic_handler(
            "recalld.v1.ExtractorService", {"Extract": handler}
        )
        self._server = grpc.server(ThreadPoolExecutor(32), [service])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self.flags = ("--extractor", "grpc", "--extractor-address", self.address)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.stop(0).wait()

    def _extract(self, request, context):
        self.requests.append(request)
        answer = self.script(request, context)
        if isinstance(answer, dict):
            answer = ExtractResponse(**answer)
        return answer if isinstance(answer, bytes) else answer.SerializeToString()
