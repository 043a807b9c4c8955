"""Sorts texts into classes, learning from a few examples of each at first use."""

import hashlib
import json
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from ticketbot.services.llm.encoder import MODEL, Vectors, embed

OPENING_WORDS = 5
STEPS = 300
SHRINKAGE = 0.02

TICKET_KEY = re.compile(r"\b[a-z][a-z0-9_]{1,9}-\d+\b", re.IGNORECASE)
_TOKEN = re.compile(r"\w+|[?:]")


class Weights(NamedTuple):
    """A column for each class."""

    of_meaning: Vectors  # a row for each dimension of `_meanings`
    of_phrases: dict[str, Vectors]


class Classifier:
    """Logistic regression over what a text means and how it is worded. What it learns is kept on disk."""

    def __init__(self, examples: Mapping[str, Sequence[str]]) -> None:
        self._examples = {name: list(texts) for name, texts in examples.items() if texts}
        self._weights: Weights | None = None
        self._lock = threading.Lock()

    def scores(self, texts: Sequence[str]) -> list[dict[str, float]]:
        """Each class's probability, for each text."""
        weights = self._learnt()
        texts = [_plain(text) for text in texts]
        logits = _meanings(texts) @ weights.of_meaning
        for row, text in zip(logits, texts, strict=True):
            row += sum(value * weights.of_phrases.get(phrase, 0) for phrase, value in _phrases(text).items())
        return [dict(zip(self._examples, row, strict=True)) for row in _softmax(logits).tolist()]

    def _learnt(self) -> Weights:
        with self._lock:
            if self._weights is None:
                # This file is part of the key, so that a change to the method is never served old weights.
                key = hashlib.sha256(json.dumps([MODEL, self._examples]).encode() + Path(__file__).read_bytes())
                path = user_cache_path("ticketbot") / f"classifier-{key.hexdigest()[:24]}.npz"
                try:
                    self._weights = _load(path)
                except (OSError, ValueError, KeyError, EOFError, BadZipFile):
                    self._weights = _learn(list(self._examples.values()))
                    with suppress(OSError):
                        _save(path, self._weights)
            return self._weights


def _plain(text: str) -> str:
    return TICKET_KEY.sub("ticket-1", " ".join(text[:2000].lower().split()))


def _meanings(texts: Sequence[str]) -> Vectors:
    openings = [" ".join(text.split()[:OPENING_WORDS]) for text in texts]
    return np.hstack([embed(texts), embed(openings), np.ones((len(texts), 1), np.float32)])


def _phrases(text: str) -> dict[str, float]:
    words = ["^", *_TOKEN.findall(text), "$"]
    phrases: dict[str, float] = {}
    for place, (before, word) in enumerate(pairwise(words)):
        for phrase in (word, f"{before} {word}"):
            phrases.setdefault(phrase, 0.4 * 0.9**place)
    return phrases


def _learn(classes: list[list[str]]) -> Weights:
    """Works on the examples' likeness to each other, which is far smaller than a table of all their phrases."""
    texts = [_plain(text) for examples in classes for text in examples]
    sizes = np.array([len(examples) for examples in classes])
    labels = np.repeat(np.arange(len(classes)), sizes)
    meanings = _meanings(texts)
    likeness = meanings @ meanings.T
    uses: dict[str, dict[int, float]] = defaultdict(dict)
    for row, text in enumerate(texts):
        for phrase, value in _phrases(text).items():
            uses[phrase][row] = value
    columns = {phrase: (list(use), np.array(list(use.values()), np.float32)) for phrase, use in uses.items()}
    for rows, values in columns.values():
        likeness[np.ix_(rows, rows)] += np.outer(values, values)
    shares = _fit(likeness, labels, (sizes.mean() / sizes)[labels])
    return Weights(meanings.T @ shares, {phrase: values @ shares[rows] for phrase, (rows, values) in columns.items()})


def _fit(likeness: Vectors, labels: np.ndarray, importance: np.ndarray) -> Vectors:
    """Each example's share in each class's weights, by gradient descent with momentum."""
    wanted = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    importance = importance.astype(np.float32)[:, None]
    rate = 2 / float((likeness @ importance).mean())
    shares = ahead = np.zeros_like(wanted)
    for step in range(STEPS):
        slope = importance * (_softmax(likeness @ ahead) - wanted) + SHRINKAGE * ahead
        before, shares = shares, ahead - rate * slope
        ahead = shares + step / (step + 3) * (shares - before)
    return shares


def _softmax(logits: Vectors) -> Vectors:
    powers: Vectors = np.exp(logits - logits.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def _load(path: Path) -> Weights:
    with path.open("rb") as file, np.load(file) as saved:
        return Weights(saved["meaning"], dict(zip(json.loads(saved["phrases"].item()), saved["weights"], strict=True)))


def _save(path: Path, weights: Weights) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    phrases, rows = json.dumps(list(weights.of_phrases)).encode(), np.array(list(weights.of_phrases.values()))
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        np.savez(written := Path(folder) / path.name, meaning=weights.of_meaning, phrases=phrases, weights=rows)
        written.replace(path)
