"""Ways in, and the wiring between them."""
