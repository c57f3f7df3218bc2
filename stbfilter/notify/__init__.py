"""Webhooks, MQTT and commands."""
