"""From logits to a reply: drawing tokens, or reading the choices' probabilities."""

from collections.abc import Sequence

import numpy as np
from llguidance import LLMatcher
from scipy.special import logsumexp

from coopsim.errors import CoopsimError, InputError, one_line
from coopsim.llm.backend import Finish, Request
from coopsim.llm.backends.local.job import Blocked, Job, Vector
from coopsim.llm.backends.local.vocabulary import Vocabulary


def check_finite(values: Vector) -> None:
    if not np.isfinite(values.max()):
        raise InputError("the model's output is not finite; set options.dtype: float32")


def draw(logits: Vector, temperature: float, rng: np.random.Generator) -> int:
    """A sample from the softmax, by Gumbel's trick.

    Unlike a search in the cumulative sum, it almost never turns a rounding error, such as
    another batch brings, into another token.
    """
    if temperature == 0:
        return int(logits.argmax())
    return int((logits - temperature * np.log(rng.standard_exponential(len(logits)))).argmax())


class Writing(Job):
    """A sampled reply."""

    def __init__(self, prompt: list[int], request: Request, vocabulary: Vocabulary) -> None:
        super().__init__(prompt, max_tokens=request.max_tokens)
        self.tokens: list[int] = []
        self.finish: Finish = "length"
        self._temperature = request.temperature
        self._rng = np.random.default_rng(request.seed)
        self._end_tokens = vocabulary.end_tokens
        self._matcher: LLMatcher | None = None
        if request.choices:
            self._matcher = vocabulary.choice_matcher(request.choices)
        elif request.schema is not None:
            self._matcher = vocabulary.schema_matcher(request.schema)

    def advance(self, logits: Vector) -> list[int]:
        check_finite(logits)
        before = len(self.tokens)
        if self._matcher is None:
            self.tokens.append(draw(logits, self._temperature, self._rng))
        else:
            self._follow(self._matcher, logits)
        if self.tokens[-1] in self._end_tokens or (self._matcher and self._matcher.is_stopped()):
            self.finish = "stop"
            return []
        return self.tokens[before:] if len(self.tokens) < self.max_tokens else []

    def _follow(self, matcher: LLMatcher, logits: Vector) -> None:
        """Draw an allowed token, and take those that the grammar then forces without asking."""
        bias = np.frombuffer(matcher.compute_logit_bias(), np.uint8)
        allowed = np.flatnonzero(bias[: len(logits)])
        if not matcher.is_error():
            self.tokens.append(int(allowed[draw(logits[allowed], self._temperature, self._rng)]))
            matcher.consume_token(self.tokens[-1])
        if not matcher.is_stopped():
            forced = matcher.compute_ff_tokens()[: self.max_tokens - len(self.tokens)]
            matcher.consume_tokens(forced)
            self.tokens += forced
        if matcher.is_error():
            raise CoopsimError(f"constrained decoding failed: {one_line(matcher.get_error())}")


class Scoring(Job):
    """The log-probabilities of the first token, for each token that spells a choice."""

    def __init__(
        self,
        prompt: list[int],
        choices: Sequence[str],
        vocabulary: Vocabulary,
        blocked: Blocked | None = None,
    ) -> None:
        super().__init__(prompt, blocked=blocked)
        self.tokens: list[int] = []  # the likeliest one
        self.logprobs: tuple[tuple[str, float], ...] = ()
        self._spellings: dict[int, str] = {}
        for choice in choices:
            if not vocabulary.spellings(choice):
                raise InputError(f"exact needs one token for {choice!r}, and this model has none")
            self._spellings |= vocabulary.spellings(choice)

    def advance(self, logits: Vector) -> list[int]:
        check_finite(logits)
        total = logsumexp(logits.astype(np.float64))
        self.logprobs = tuple(
            (text, float(logits[token] - total)) for token, text in self._spellings.items()
        )
        self.tokens = [int(logits.argmax())]
        return []
