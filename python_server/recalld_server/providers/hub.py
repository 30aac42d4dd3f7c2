"""Finding a model's files in a folder, in the Hugging Face cache or on the hub."""

import logging
from collections.abc import Sequence
from pathlib import Path

from recalld_server.errors import StartupError

log = logging.getLogger(__name__)


def find_model_file(model: str, names: Sequence[str]) -> Path:
    """The first of `names` that the model has. A cached file costs no network request."""
    if path := _find(model, names, required=True):
        return path
    raise StartupError(f"model {model!r} has none of these files: {', '.join(names)}")


def find_optional_file(model: str, name: str) -> Path | None:
    """None if the model has no such file. The cache remembers that too."""
    return _find(model, [name], required=False)


def _find(model: str, names: Sequence[str], *, required: bool) -> Path | None:
    try:
        folder = Path(model).expanduser()
        if folder.is_dir():
            return next((folder / name for name in names if (folder / name).is_file()), None)
    except (OSError, RuntimeError) as error:
        raise StartupError(f"can't read the model's folder {model!r}: {error}") from error

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    name = names[0]
    try:
        for name in names:
            if isinstance(cached := try_to_load_from_cache(model, name), str):
                return Path(cached)
            if cached is not None and not required:  # The hub has said that it doesn't exist.
                return None
        for name in names:
            log.info("downloading %s of %s", name, model)
            try:
                return Path(hf_hub_download(model, name))
            except LocalEntryNotFoundError:
                raise
            except EntryNotFoundError:
                continue
    except Exception as error:
        raise StartupError(
            f"could not download model {model!r} from Hugging Face ({name}:"
            f" {type(error).__name__}). Check its name, the network and any proxy, or name a"
            " folder that holds it."
        ) from error
    return None
