"""The ways to take an answer: write it, read the choices' probabilities, or only watch."""

import numpy as np
from llguidance import LLMatcher
from scipy.special import logsumexp

from coopsim.errors import CoopsimError, one_line
from coopsim.llm.backend import Request
from coopsim.llm.backends.local.job import Blocked, Vector
from coopsim.llm.backends.local.thinking import Answering
from coopsim.llm.backends.local.vocabulary import Vocabulary


class Writing(Answering):
    """A sampled reply."""

    def __init__(self, prompt: list[int], request: Request, vocabulary: Vocabulary) -> None:
        super().__init__(prompt, request, vocabulary)
        self._matcher: LLMatcher | None = None
        if request.choices:
            self._matcher = vocabulary.choice_matcher(request.choices)
        elif request.schema is not None:
            self._matcher = vocabulary.schema_matcher(request.schema)
        else:
            self._notice_thinking()

    def _answer(self, logits: Vector) -> list[int]:
        before = len(self.tokens)
        if self._matcher is None:
            self.tokens.append(self._draw(logits))
            self._notice_thinking()
        else:
            self._follow(self._matcher, logits)
        ended = self.tokens[-1] in self._vocabulary.end_tokens
        if ended or (self._matcher and self._matcher.is_stopped()):
            self.finish = "stop"
            return []
        return self.tokens[before:] if len(self.tokens) < self.max_tokens else []

    def _follow(self, matcher: LLMatcher, logits: Vector) -> None:
        """Draw an allowed token, and take those that the grammar then forces without asking."""
        bias = np.frombuffer(matcher.compute_logit_bias(), np.uint8)
        allowed = np.flatnonzero(bias[: len(logits)])
        if not matcher.is_error():
            self.tokens.append(int(allowed[self._draw(logits[allowed])]))
            matcher.consume_token(self.tokens[-1])
        if not matcher.is_stopped():
            forced = matcher.compute_ff_tokens()[: self.max_tokens - len(self.tokens)]
            matcher.consume_tokens(forced)
            self.tokens += forced
        if matcher.is_error():
            raise CoopsimError(f"constrained decoding failed: {one_line(matcher.get_error())}")


class Scoring(Answering):
    """The log-probabilities of the answer's first token, for each token that begins a choice."""

    def __init__(
        self,
        prompt: list[int],
        request: Request,
        vocabulary: Vocabulary,
        blocked: Blocked | None = None,
    ) -> None:
        super().__init__(prompt, request, vocabulary, blocked=blocked)
        self.logprobs: tuple[tuple[str, float], ...] = ()  # none if the thinking never ends
        self._spellings = vocabulary.first_tokens(request.choices or ())

    def _answer(self, logits: Vector) -> list[int]:
        total = logsumexp(logits.astype(np.float64))
        self.logprobs = tuple(
            (text, float(logits[token] - total)) for token, text in self._spellings.items()
        )
        self.tokens.append(int(logits.argmax()))
        self.finish = "stop"
        return []


class Watching(Answering):
    """The attention of the last token before the answer."""

    def __init__(self, prompt: list[int], request: Request, vocabulary: Vocabulary) -> None:
        super().__init__(prompt, request, vocabulary, watched=True)

    def _answer(self, logits: Vector) -> list[int]:
        return []
