"""Language-model backends, and the layer that makes calls safe to pay for."""
