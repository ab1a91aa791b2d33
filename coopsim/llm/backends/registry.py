"""Backends by name. Each imports its libraries only when it is opened."""

import importlib

from coopsim.configs.llm import LlmConfig
from coopsim.llm.backend import Backend

_BACKENDS = {
    "transformers": ("coopsim.llm.backends.transformers", "TransformersBackend"),
    "vllm": ("coopsim.llm.backends.vllm", "VllmBackend"),
    "gemini": ("coopsim.llm.backends.gemini", "GeminiBackend"),
    "openai": ("coopsim.llm.backends.openai", "OpenAIBackend"),
    "scripted": ("coopsim.llm.backends.scripted", "ScriptedBackend"),
}


def open_backend(config: LlmConfig) -> Backend:
    module, name = _BACKENDS[config.backend]
    backend_class = getattr(importlib.import_module(module), name)
    if config.backend == "scripted":
        backend: Backend = backend_class(config.options.get("replies"))
    else:
        backend = backend_class(config)
    return backend
