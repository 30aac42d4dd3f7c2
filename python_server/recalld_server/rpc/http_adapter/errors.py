"""A status of the gate as an error of the Connect protocol."""

import math
from typing import Any

from connectrpc.code import Code
from connectrpc.errors import ConnectError, ErrorDetail
from google.protobuf import any_pb2
from google.protobuf.json_format import MessageToJson
from google.rpc import code_pb2, status_pb2
from protobuf import wkt
from starlette.responses import JSONResponse

from recalld_server.rpc.statuses import retry_milliseconds

HTTP_STATUSES = {
    "invalid_argument": 400,
    "failed_precondition": 400,
    "unauthenticated": 401,
    "permission_denied": 403,
    "not_found": 404,
    "already_exists": 409,
    "aborted": 409,
    "resource_exhausted": 429,
    "canceled": 499,
    "internal": 500,
    "unimplemented": 501,
    "unavailable": 503,
    "deadline_exceeded": 504,
}


class _ReadableDetail(ErrorDetail):
    """Fills the detail's `debug` field, so that a client needs no protobuf to read the reason."""

    def __init__(self, detail: any_pb2.Any) -> None:
        super().__init__(wkt.Any(type_url=detail.type_url, value=detail.value))
        self._fields = wkt.Struct.from_json(MessageToJson(detail, preserving_proto_field_name=True))
        del self._fields.fields["@type"]

    def value(self, desc_or_registry: Any = None) -> Any:
        return self._fields


def connect_error(status: status_pb2.Status) -> ConnectError:
    name = code_pb2.Code.Name(status.code).replace("CANCELLED", "CANCELED")
    return ConnectError(Code[name], status.message, map(_ReadableDetail, status.details))


def error_headers(status: status_pb2.Status) -> dict[str, str]:
    if status.code == code_pb2.UNAUTHENTICATED:
        return {"www-authenticate": "Bearer"}
    delay = retry_milliseconds(status)
    return {} if delay is None else {"retry-after": str(math.ceil(delay / 1000))}


def error_response(status: status_pb2.Status) -> JSONResponse:
    code = code_pb2.Code.Name(status.code).lower()
    response = refusal(code, status.message)
    response.headers.update(error_headers(status))
    return response


def refusal(code: str, message: str, http_status: int = 0) -> JSONResponse:
    """For a request that doesn't get as far as the gate."""
    return JSONResponse({"code": code, "message": message}, http_status or HTTP_STATUSES[code])
