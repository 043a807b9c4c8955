"""Pass 1: which action a request is for."""
