"""The default templates of the first release.

Today's have more placeholders, but print the same under the keys of that time. So a stored run
that holds one of these is the same experiment as a config that names the default pack.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

_DIGESTS = {
    ("dyadic", "instructions"): "d63e75e3d772f2bd",
    ("dyadic", "outcomes"): "4e324c54bef4e90f",
    ("dyadic", "simple"): "7a9d91386065e747",
    ("dyadic", "double"): "0356172eb2bc5537",
    ("dyadic", "multi"): "a4920e769055b747",
    ("dyadic", "extractor"): "c1b575357c7c89e3",
    ("dyadic", "verifier"): "85220475bba6e629",
    ("swarm", "turns"): "2daf517accf1f20f",
}


def released_defaults(model: str, pack: Mapping[str, Any]) -> list[str]:
    """The keys of the pack that hold such a template."""
    return [
        key
        for key, template in pack.items()
        if (digest := _DIGESTS.get((model, key)))
        and hashlib.sha256(json.dumps(template).encode()).hexdigest().startswith(digest)
    ]
