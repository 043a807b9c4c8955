"""The outside world, a subpackage each."""
