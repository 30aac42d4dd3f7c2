"""A class for each service. A method's second argument is the `Caller`, not a gRPC context."""

from recalld_server.rpc.servicers.admin import AdminService
from recalld_server.rpc.servicers.context import ContextService
from recalld_server.rpc.servicers.memory_store import MemoryStoreService
from recalld_server.rpc.servicers.persistent_memory import PersistentMemoryService
from recalld_server.rpc.servicers.summarizer import SummarizerService

SERVICERS = (
    MemoryStoreService,
    PersistentMemoryService,
    ContextService,
    SummarizerService,
    AdminService,
)
SERVICES = [servicer.descriptor for servicer in SERVICERS]
