"""Stored runs on their way to a file or an endpoint, with their losses marked."""
