"""The base of the servicers, and the role that each of their methods requires of an API key."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from recalld.v1 import admin_pb2
from recalld_server.app import App
from recalld_server.errors import StartupError

READ, WRITE, ADMIN = admin_pb2.KEY_ROLE_READ, admin_pb2.KEY_ROLE_WRITE, admin_pb2.KEY_ROLE_ADMIN
Handler = TypeVar("Handler")


def requires(role: int, *, org_wide: bool = False) -> Callable[[Handler], Handler]:
    """An `org_wide` RPC affects all of an org's users, so a key bound to one may not call it."""

    def mark(handler: Handler) -> Handler:
        vars(handler).update(role=role, org_wide=org_wide)
        return handler

    return mark


class Method:
    def __init__(self, descriptor: MethodDescriptor, handler: Any) -> None:
        self.name = f"{descriptor.containing_service.full_name}/{descriptor.name}"
        if not hasattr(handler, "role"):
            raise StartupError(f"{self.name} has no role: give its servicer method `@requires`")
        self.descriptor = descriptor
        self.request_type = GetMessageClass(descriptor.input_type)
        self.handler = handler
        self.role, self.org_wide = handler.role, handler.org_wide


class Servicer:
    descriptor: ClassVar[ServiceDescriptor]

    def __init__(self, app: App) -> None:
        self.app = app

    def methods(self) -> list[Method]:
        """Read from the descriptor, so an RPC that the class leaves out stops the server too."""
        return [Method(rpc, getattr(self, rpc.name, None)) for rpc in self.descriptor.methods]
