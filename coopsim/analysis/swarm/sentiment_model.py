"""DistilBERT's sentiment, P(positive) − P(negative), with each distinct sentence scored once."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coopsim.analysis.report.page import NotApplicable
from coopsim.errors import import_extra, one_line
from coopsim.games import Floats

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BATCH_TOKENS = 1024
_SAVE_EVERY = 2048  # sentences, so that an interrupted report keeps its work


class SentimentScorer:
    """Scores sentences, and keeps the scores: in the file `cache`, if one is given."""

    def __init__(self, cache: Path | None = None) -> None:
        self._cache = cache
        self._store: sqlite3.Connection | None = None
        self._model: DistilBert | None = None
        self._failure: str | None = None

    def __call__(self, sentences: Sequence[str]) -> Floats:
        store = self._open()
        keys = {text: hashlib.sha256(f"{MODEL}\n{text}".encode()).digest() for text in sentences}
        scores = {
            text: found[0]
            for text, key in keys.items()
            if (found := store.execute("SELECT score FROM scores WHERE key = ?", [key]).fetchone())
        }
        new = [text for text in keys if text not in scores]
        for start in range(0, len(new), _SAVE_EVERY):
            part = new[start : start + _SAVE_EVERY]
            scores.update(zip(part, self._load().score(part).tolist(), strict=True))
            with store:
                rows = [(keys[text], scores[text]) for text in part]
                store.executemany("INSERT OR IGNORE INTO scores VALUES (?, ?)", rows)
        return np.array([scores[text] for text in sentences], dtype=float)

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
            self._store = None

    def _open(self) -> sqlite3.Connection:
        if self._store is None:
            if self._cache is not None:
                self._cache.parent.mkdir(parents=True, exist_ok=True)
            self._store = sqlite3.connect(self._cache or ":memory:", timeout=30)
            self._store.execute("CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, score)")
        return self._store

    def _load(self) -> "DistilBert":
        # A hub that cannot be reached costs its timeout once, not once a run.
        if self._model is None and self._failure is None:
            try:
                self._model = DistilBert()
            except OSError as error:
                self._failure = one_line(error, 200)
        if self._model is None:
            raise NotApplicable(f"{MODEL} could not be loaded: {self._failure}")
        return self._model


class DistilBert:
    """The library's classifier, given sentences of like length together to spare padding."""

    def __init__(self) -> None:
        self._torch = import_extra("torch", "transformers")
        self._transformers = import_extra("transformers", "transformers")
        self._tokenizer = self._pretrained(self._transformers.AutoTokenizer)
        self._model = self._pretrained(self._transformers.DistilBertForSequenceClassification)

    def _pretrained(self, kind: Any) -> Any:
        from coopsim.llm.backends.local.loading import quiet

        with quiet():
            try:
                return kind.from_pretrained(MODEL, local_files_only=True)
            except OSError:
                return kind.from_pretrained(MODEL)

    def score(self, sentences: Sequence[str]) -> Floats:
        tokens = self._tokenizer(list(sentences), truncation=True)["input_ids"]
        labels, scores = self._model.config.label2id, np.empty(len(tokens))
        with self._torch.inference_mode():
            for batch in _batches([len(ids) for ids in tokens]):
                padded = self._tokenizer.pad(
                    {"input_ids": [tokens[i] for i in batch]}, return_tensors="pt"
                )
                odds = self._model(**padded).logits.softmax(-1)
                scores[batch] = (odds[:, labels["POSITIVE"]] - odds[:, labels["NEGATIVE"]]).numpy()
        return scores


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Positions, grouped by similar length."""
    batch: list[int] = []
    for position in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[position] > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(position)
    if batch:
        yield batch
