"""Precision and recall of the profile's classifier, on built-in examples left out of its fit."""

import argparse
import asyncio
from collections.abc import Sequence

import numpy as np

from benchmarks.corpus import embed
from benchmarks.harness import print_table
from recalld_server.profile.classifier import KEPT, LASTING
from recalld_server.profile.labelled import KINDS, PASSING, Example, examples, vectors_file
from recalld_server.profile.model import Judgement
from recalld_server.profile.regression import fit
from recalld_server.profile.rows import direction
from recalld_server.providers.embedders.base import Vectors
from recalld_server.providers.factory import open_embedder
from recalld_server.settings import Settings

_FOLDS = 10
_HEADER = ["Examples", "Count", "Precision", "Recall", "Stored", "Right kind", "Subjects found"]
Judged = list[tuple[Example, Judgement]]


def cross_validate(vectors: Vectors) -> Judged:
    """Each example, judged by weights that were fitted without it."""
    folds = np.random.default_rng(0).permutation(len(vectors)) % _FOLDS
    judged: Judged = []
    for fold in range(_FOLDS):
        left_out, others = (
            [examples()[at] for at in np.flatnonzero(which)]
            for which in (folds == fold, folds != fold)
        )
        weights = fit(others, vectors[folds != fold])
        judgements = weights.judge([own.text for own in left_out], vectors[folds == fold])
        judged += zip(left_out, judgements, strict=True)
    return judged


def share(outcomes: Sequence[bool]) -> str:
    return f"{np.mean(outcomes):.2f}" if outcomes else "none"


def row(name: str, judged: Judged, kind: int | None = None) -> list[object]:
    """For a kind, precision is that of the lines that are given this kind."""
    lines = [own for own, j in judged if j.lasting >= LASTING and kind in (None, j.kind)]
    own_kind = [(own, j) for own, j in judged if kind in (None, own.kind)]
    lasting = [(own, j) for own, j in own_kind if own.kind != PASSING]
    return [
        name,
        len(own_kind),
        share([own.kind != PASSING for own in lines]),
        share([j.lasting >= LASTING for _, j in lasting]),
        share([j.lasting >= KEPT for _, j in lasting]),
        share([j.kind == own.kind for own, j in lasting]),
        share([bool(j.subjects & own.subjects) for own, j in lasting if own.subjects]),
    ]


def save_vectors() -> None:
    file = vectors_file(asyncio.run(open_embedder(Settings())).identity)
    texts = [own.text for own in examples()]
    embedded = embed(texts)
    for old in file.parent.glob("vectors-*"):
        old.unlink()
    file.write_bytes(b"".join(direction(embedded[text]) for text in texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--save-vectors", action="store_true", help="instead, renew the examples' stored vectors"
    )
    if parser.parse_args().save_vectors:
        save_vectors()
        return
    texts = [own.text for own in examples()]
    embedded = embed(texts)
    for name, vectors in (
        ("The default embedder", np.array([embedded[text] for text in texts])),
        ("hash", np.empty((len(texts), 0), np.float32)),
    ):
        judged = cross_validate(vectors)
        rows = [row("all", judged)]
        rows += [row(label, judged, kind) for label, kind in KINDS.items() if kind != PASSING]
        for language in sorted({own.language for own in examples()}):
            rows.append(row(language, [pair for pair in judged if pair[0].language == language]))
        print(f"{name}\n")
        print_table(_HEADER, rows)


if __name__ == "__main__":
    main()
