"""ONNX models of a few words, whose outputs can be worked out by hand."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]


def write_encoder(folder, words, *, files=None, pools_itself=False):
    """Each token's vector is 1 at the token's own place. `files` are JSON files by name."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])]
    if pools_itself:
        pooled = ["sentence_embedding"]
        nodes.append(helper.make_node("ReduceMax", nodes[0].output, pooled, axes=[1], keepdims=0))
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return _write(folder, words, nodes, np.eye(len(SPECIAL) + len(words)))


def write_decoder(folder, words, cache_name="past_key_values.0.key"):
    """As `write_encoder`, but what the input `cache_name` holds comes before the tokens."""
    width = len(SPECIAL) + len(words)
    shape = ["batch", 1, "past_sequence_length", width]
    cache = helper.make_tensor_value_info(cache_name, TensorProto.FLOAT, shape)
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["new"]),
        helper.make_node("Constant", [], ["heads"], value_ints=[1]),
        helper.make_node("Squeeze", [cache_name, "heads"], ["old"]),
        helper.make_node("Concat", ["old", "new"], ["last_hidden_state"], axis=1),
    ]
    return _write(folder, words, nodes, np.eye(width), [cache])


def write_cross_encoder(folder, worth, *, classes=1):
    """A pair's score is the sum of `worth` over the words of its second text."""
    column = np.array([0] * len(SPECIAL) + list(worth.values()))[:, None]
    table = column if classes == 1 else np.hstack([-column / 2, column / 2])
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["worth"]),
        helper.make_node("Cast", ["token_type_ids"], ["in_second"], to=TensorProto.FLOAT),
        helper.make_node("Einsum", ["in_second", "worth"], ["logits"], equation="bt,btc->bc"),
    ]
    return _write(folder, list(worth), nodes, table)


def _write(folder, words, nodes, table, more_inputs=()):
    folder.mkdir(parents=True, exist_ok=True)
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
        for name in ("input_ids", "attention_mask", "token_type_ids")
    ]
    output = helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)
    weights = [numpy_helper.from_array(table.astype(np.float32), "table")]
    graph = helper.make_graph(nodes, "tiny", [*inputs, *more_inputs], [output], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "model.onnx")
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordLevel",
            "unk_token": "[UNK]",
            "vocab": {word: place for place, word in enumerate([*SPECIAL, *words])},
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
