"""Measuring a live OpenAI-compatible server. GuideLLM sends the load."""
