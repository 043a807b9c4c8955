"""Loopback stand-ins for the services, as strict as the real ones."""
