"""Language models behind OpenAI-compatible and Anthropic endpoints."""

from stallwatch.batch.models.client import ModelClient, Reply
from stallwatch.batch.models.endpoint import Endpoint
from stallwatch.batch.models.errors import AccountError, ModelError

__all__ = ["AccountError", "Endpoint", "ModelClient", "ModelError", "Reply"]
