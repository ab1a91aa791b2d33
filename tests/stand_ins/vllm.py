"""What `import vllm` finds in the processes that a test starts."""

import sys

from tests.vllm_stand_in import modules

sys.modules.update(modules(core_process=True))
