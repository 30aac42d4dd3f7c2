"""What a model's sentence-transformers files say about how to run it."""

from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, RootModel, ValidationError

from recalld_server.errors import StartupError
from recalld_server.providers.embedders.base import Prefixes
from recalld_server.providers.embedders.model_files import DEFAULT_MODEL
from recalld_server.providers.hub import find_optional_file

T = TypeVar("T", bound=BaseModel)

# Dividing by the root of the length changes only a vector's size, which cosines ignore.
_POOLINGS = {
    "mean": "mean",
    "mean_sqrt_len_tokens": "mean",
    "cls": "cls",
    "lasttoken": "last",
    "max": "max",
}
_SUPPORTED_MODULES = ("Transformer", "Pooling", "Normalize")


@dataclass(frozen=True)
class Declared:
    pooling: str = "mean"
    max_tokens: int | None = None
    prefixes: Prefixes = field(default_factory=Prefixes)
    # A step after the token vectors that recalld can't perform, so the ONNX graph has to.
    unsupported: str = ""


class _Module(BaseModel):
    path: str = ""
    type: str


class _Modules(RootModel[list[_Module]]):
    root: list[_Module] = []


class _Pooling(BaseModel):
    include_prompt: bool = True
    pooling_mode: str | list[str] = []
    # Older files have a switch for each mode.
    cls: bool = Field(False, alias="pooling_mode_cls_token")
    mean: bool = Field(False, alias="pooling_mode_mean_tokens")
    max: bool = Field(False, alias="pooling_mode_max_tokens")
    mean_sqrt_len_tokens: bool = Field(False, alias="pooling_mode_mean_sqrt_len_tokens")
    weightedmean: bool = Field(False, alias="pooling_mode_weightedmean_tokens")
    lasttoken: bool = Field(False, alias="pooling_mode_lasttoken")

    @property
    def mode(self) -> str:
        named = [self.pooling_mode] if isinstance(self.pooling_mode, str) else self.pooling_mode
        switched = [mode for mode in (*_POOLINGS, "weightedmean") if getattr(self, mode)]
        return "+".join(named or switched) or "mean"


class _Transformer(BaseModel):
    max_seq_length: Annotated[int, Field(ge=8)] | None = None


class _Tokenizer(BaseModel):
    # 1e30 stands for no limit.
    model_max_length: Annotated[float, Field(ge=8, allow_inf_nan=False)] | None = None


class _Prompts(BaseModel):
    prompts: dict[str, str | None] | None = None
    default_prompt_name: str | None = None

    def first(self, *names: str) -> str:
        prompts = self.prompts or {}
        found = (prompts.get(name) for name in (*names, self.default_prompt_name or ""))
        return next(filter(None, found), "")


def read_declared(model: str) -> Declared:
    """Blocks while the files are downloaded."""
    if model == DEFAULT_MODEL:  # It has none of them, and an image that holds it starts offline.
        return Declared()
    modules = _read(model, "modules.json", _Modules).root
    paths = {module.type.rpartition(".")[2]: module.path for module in modules}
    pooling = _read(model, f"{paths.get('Pooling') or '1_Pooling'}/config.json", _Pooling)
    prompts = _read(model, "config_sentence_transformers.json", _Prompts)
    prefixes = Prefixes(prompts.first("query"), prompts.first("document", "passage", "corpus"))
    length: float | None = _read(model, "sentence_bert_config.json", _Transformer).max_seq_length
    if modules and not length:  # Newer releases of sentence-transformers keep it here.
        length = _read(model, "tokenizer_config.json", _Tokenizer).model_max_length

    unsupported = [f"a {kind} module" for kind in paths if kind not in _SUPPORTED_MODULES]
    if pooling.mode not in _POOLINGS:
        unsupported.append(f"{pooling.mode} pooling")
    if not pooling.include_prompt and prefixes != Prefixes() and pooling.mode != "lasttoken":
        unsupported.append("pooling without the prompt")
    return Declared(
        _POOLINGS.get(pooling.mode, "mean"),
        int(length) if length else None,
        prefixes,
        " and ".join(unsupported),
    )


def _read(model: str, name: str, shape: type[T]) -> T:
    path = find_optional_file(model, name)
    try:
        return shape.model_validate_json(path.read_bytes()) if path else shape()
    except ValidationError as error:
        first = error.errors()[0]
        problem = " ".join([*map(str, first["loc"]), first["msg"]])
        raise StartupError(f"{name} of model {model!r} is invalid: {problem}") from None
