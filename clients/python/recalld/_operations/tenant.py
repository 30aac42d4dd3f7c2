"""The org and app that a client's calls are about."""

from dataclasses import dataclass

from recalld._wire.values import build
from recalld.v1.common_pb2 import Session
from recalld.v1.memory_pb2 import Scope

PAGE_SIZE = 100


@dataclass(frozen=True, slots=True)
class Tenant:
    org_id: str
    app_name: str

    def scope(self, store_id: str, user_id: str) -> Scope:
        return build(Scope, org_id=self.org_id, store_id=store_id, user_id=user_id)

    def session(self, app_name: str, user_id: str, session_id: str) -> Session:
        return build(
            Session,
            org_id=self.org_id,
            app_name=app_name or self.app_name,
            user_id=user_id,
            session_id=session_id,
        )
