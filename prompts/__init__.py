"""A folder an action: instruction, help text and example requests."""
