"""How a local model is run: as the flags say, else as the database was embedded, else as the
model's own files declare."""

from dataclasses import dataclass
from functools import cache

from recalld_server.errors import StartupError
from recalld_server.providers.embedders.base import Prefixes
from recalld_server.providers.embedders.declared import Declared, read_declared
from recalld_server.providers.embedders.model_files import USUAL_POSITIONS, ModelFiles
from recalld_server.settings import Settings


@dataclass(frozen=True)
class Options:
    digest: str
    pooling: str
    # The most tokens in one run of the model.
    max_tokens: int
    prefixes: Prefixes
    # What the model declares and recalld can't perform, unless `pooling` was chosen in its place.
    unsupported: str = ""

    @property
    def identity(self) -> str:
        suffix = self.prefixes.identity_suffix
        return f"local:{self.digest}:{self.pooling}:{self.max_tokens}{suffix}"


def choose_options(settings: Settings, files: ModelFiles, recorded_identity: str) -> Options:
    """Blocks. The model's own files are read only if the database's record leaves a question."""
    try:
        return _choose(settings, files, recorded_identity)
    except OSError as error:
        raise StartupError(f"can't read a file of --embedder-model: {error}") from error


def _choose(settings: Settings, files: ModelFiles, recorded_identity: str) -> Options:
    digest, positions = files.digest(), files.positions()
    flagged_pooling = "" if settings.embedder_pooling == "auto" else settings.embedder_pooling
    window = min(settings.embedder_window or 0, positions)

    @cache
    def declared() -> Declared:
        return read_declared(files.model)

    if recorded_identity.startswith(f"local:{digest}:"):
        pooling, max_tokens, *hashed = recorded_identity.split(":")[2:]
        # The record holds only a hash of the prefixes.
        suffix = "".join(f":{part}" for part in hashed)
        prefixes = Prefixes.flagged(settings)
        if suffix and prefixes.identity_suffix != suffix:
            prefixes = Prefixes.flagged(settings, declared().prefixes)
        return Options(digest, flagged_pooling or pooling, max(int(max_tokens), window), prefixes)

    # Attention's memory grows with the square of the length, so use no more than is needed.
    usual = min(declared().max_tokens or USUAL_POSITIONS, USUAL_POSITIONS, positions)
    return Options(
        digest,
        flagged_pooling or declared().pooling,
        max(usual, window),
        Prefixes.flagged(settings, declared().prefixes),
        "" if flagged_pooling else declared().unsupported,
    )
