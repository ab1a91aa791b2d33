"""vLLM on this machine's GPU."""

import sys

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError
from coopsim.llm.backends.hosted import HostedBackend
from coopsim.llm.backends.vllm_engine import VllmEngine


class VllmBackend(HostedBackend):
    runs_whole_batch = True

    def __init__(self, config: LlmConfig) -> None:
        if sys.platform == "win32":
            raise InputError("the vllm backend needs Linux; use transformers or openai")
        super().__init__(VllmEngine, config)
