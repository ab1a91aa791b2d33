"""A real llama-server on loopback, with SmolLM2-135M."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress

import httpx2
from filelock import FileLock

from tests.needs import ROOT, SMALL_MODEL, need_module, need_program, need_shared

GGUF = ROOT / ".tools" / "smollm2-135m-f32.gguf"


def small_gguf():
    """Converted once, by whichever test process gets there first."""
    GGUF.parent.mkdir(exist_ok=True)
    with FileLock(GGUF.with_suffix(".lock")):
        if not GGUF.exists():
            for name in ("gguf", "torch", "transformers"):
                need_module(name)
            half, partial = GGUF.with_suffix(".half"), GGUF.with_suffix(".partial")
            convert = need_program("llama-quantize")
            script = need_shared("tools/smollm_to_gguf.py")
            subprocess.run([sys.executable, script, SMALL_MODEL, half], check=True)
            # A portable build of llama.cpp writes three times as fast from float32 weights.
            subprocess.run([convert, half, partial, "F32"], check=True)
            half.unlink()
            partial.replace(GGUF)
    return GGUF


@contextmanager
def llama_server(*flags):
    """Yields an `llm` block for it. Its context holds 512 tokens."""
    command = [need_program("llama-server"), "--model", small_gguf(), "--alias", "smol"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--no-warmup"]
    command += ["--parallel", "1", "--ctx-size", "512", *flags]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            _wait_until_healthy(process, f"http://127.0.0.1:{port}/health", log)
            yield {"backend": "openai", "model": "smol", "base_url": f"http://127.0.0.1:{port}/v1"}
        finally:
            process.kill()


def _wait_until_healthy(process, url, log):
    deadline = time.monotonic() + 120
    with httpx2.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx2.TransportError):
                if client.get(url).status_code == 200:
                    return
            time.sleep(0.1)
    log.seek(0)
    raise RuntimeError(f"llama-server did not start:\n{log.read()[-2000:]}")
