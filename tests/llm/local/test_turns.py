"""Two models in one process, as in a population of several, or with a judge."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

pytest.importorskip("torch")

from coopsim.llm.backends.transformers import load_model
from tests.llm.local.test_precision import logits_of, plain_logits
from tests.tiny_models import model_path, torch, transformers

pytestmark = pytest.mark.torch
FLOAT32 = {"device": "cpu", "dtype": "float32"}


@pytest.fixture
def amid_a_load(monkeypatch, tmp_path_factory):
    """Starts some work in another thread, just while the library builds a model."""
    path = model_path("llama", tmp_path_factory)
    monkeypatch.setattr("coopsim.llm.backends.local.model.check_room", lambda *arguments: None)
    build = transformers.LlamaForCausalLM.post_init

    def result_of(work):
        started = []

        def interrupted(network):
            assert threading.current_thread() is threading.main_thread()
            started.append(thread.submit(work))
            wait(started, timeout=1)  # in vain, if the work waits for its turn
            build(network)

        monkeypatch.setattr(transformers.LlamaForCausalLM, "post_init", interrupted)
        with ThreadPoolExecutor(1) as thread:
            load_model(path, FLOAT32)
        return started[0].result()

    return result_of


def test_a_model_keeps_its_tied_weights_while_another_loads(amid_a_load, tmp_path_factory):
    path = model_path("smollm3", tmp_path_factory)
    model = amid_a_load(lambda: load_model(path, FLOAT32))
    assert np.abs(logits_of(model) - plain_logits(path)).max() < 1e-4


def test_a_model_keeps_its_precision_while_another_loads(amid_a_load, tmp_path_factory):
    model, defaults = load_model(model_path("smollm3", tmp_path_factory), FLOAT32), set()
    embedding = model._batched._network.get_input_embeddings()
    embedding.register_forward_hook(lambda *_: defaults.add(torch.get_default_dtype()))
    amid_a_load(lambda: logits_of(model))
    assert defaults == {torch.float32}
