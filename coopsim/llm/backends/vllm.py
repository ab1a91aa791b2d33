"""vLLM on this machine's GPU."""

import multiprocessing
import os
import sys
import threading
import time
from multiprocessing.connection import wait

from coopsim.configs.llm import LlmConfig
from coopsim.errors import InputError
from coopsim.llm.backends.hosted import HostedBackend
from coopsim.llm.backends.vllm_engine import VllmEngine

_SECONDS_FOR_LAST_WORDS = 2
# An engine sizes its cache by the GPU's free memory, which one that starts beside it would change.
_STARTING = threading.Lock()


class VllmBackend(HostedBackend):
    runs_whole_batch = True

    def __init__(self, config: LlmConfig) -> None:
        if sys.platform == "win32":
            raise InputError("the vllm backend needs Linux; use transformers or openai")
        with _STARTING:
            super().__init__(_open_in_host, config)


def _open_in_host(config: LlmConfig) -> VllmEngine:
    """The host ends with the engine's core: vLLM would wait for ever on one that was killed."""

    def follow_cores() -> None:
        wait([core.sentinel for core in cores])
        time.sleep(_SECONDS_FOR_LAST_WORDS)
        os._exit(1)

    engine = VllmEngine(config)
    cores = [each for each in multiprocessing.active_children() if "EngineCore" in each.name]
    if cores:
        threading.Thread(target=follow_cores, daemon=True).start()
    return engine
