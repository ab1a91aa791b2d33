"""A Hugging Face model in this process. Most of its modules import torch, so load them late."""
