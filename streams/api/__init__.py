"""The HTTP API, which `watch` and the gateway serve."""
