"""Pass 2: one module or package an action."""
