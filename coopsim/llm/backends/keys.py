"""Which key may go to which address, and keeping it out of everything else."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError

HIDDEN = "[key]"
# Local servers take dummies such as "A" or "none", which an honest answer may well contain.
SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Provider:
    address: str
    key_variables: tuple[str, ...]  # the first that is set wins, as in the provider's SDK
    address_variable: str  # the SDK would obey it, and the run would not record it


OPENAI = Provider("https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")
GEMINI = Provider(
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    "GOOGLE_GEMINI_BASE_URL",
)


@dataclass(frozen=True)
class Access:
    """Where calls go, and the key that goes with them."""

    address: str
    is_provider: bool
    variable: str | None = None
    key: str = field(default="", repr=False)

    def hide_key(self, text: str) -> str:
        return text.replace(self.key, HIDDEN) if len(self.key) >= SHORTEST_SECRET else text

    def hide_key_parts(self, text: str) -> str:
        """For errors, where a server may echo the key masked, cut short or escaped."""
        if len(self.key) < SHORTEST_SECRET:
            return text
        starts = range(len(self.key) - SHORTEST_SECRET + 1)
        parts = {self.key[start : start + SHORTEST_SECRET] for start in starts}
        return re.sub(
            r"\S+",
            lambda word: HIDDEN if any(part in word[0] for part in parts) else word[0],
            self.hide_key(text),
        )


def find_access(config: LlmConfig, provider: Provider) -> Access:
    ambient = os.environ.get(provider.address_variable, "").strip().rstrip("/")
    if config.base_url is None and ambient not in ("", provider.address):
        raise InputError(
            f"{provider.address_variable} is set, but a run must record where its calls go: "
            "put the address in base_url, or unset the variable"
        )
    address = config.base_url or provider.address
    is_provider = _origin(address) == _origin(provider.address)
    if config.api_key_env is None and not is_provider:
        return Access(address, is_provider)

    variables = (config.api_key_env,) if config.api_key_env else provider.key_variables
    for variable in variables:
        if key := os.environ.get(variable, "").strip():
            # HTTP libraries quote a header that they cannot send.
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError(
                    f"the key in {variable} holds a space or an unusual character; copy it again"
                )
            return Access(address, is_provider, variable, key)
    raise InputError(f"set {' or '.join(variables)} to your key for {address}")


def _origin(address: str) -> tuple[str, str | None, int]:
    parts = urlsplit(address)
    return parts.scheme, parts.hostname, parts.port or 443
