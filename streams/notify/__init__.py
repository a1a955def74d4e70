"""Notifications, for those who run no Prometheus."""
