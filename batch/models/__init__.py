"""A small client for language models behind OpenAI-compatible and Anthropic endpoints."""

from stallwatch.batch.models.client import Model, ModelError, Reply
from stallwatch.batch.models.endpoint import Endpoint

__all__ = ["Endpoint", "Model", "ModelError", "Reply"]
