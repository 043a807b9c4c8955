"""Models: Anthropic, OpenAI-compatible servers and the embedded one."""
