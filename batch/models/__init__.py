"""Language models behind OpenAI-compatible and Anthropic endpoints."""

from stallwatch.batch.models.client import Model, Reply
from stallwatch.batch.models.endpoint import Endpoint
from stallwatch.batch.models.errors import AccountError, ModelError

__all__ = ["AccountError", "Endpoint", "Model", "ModelError", "Reply"]
