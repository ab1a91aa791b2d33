"""A Hugging Face model in this process. Its modules import torch, so load them late."""
