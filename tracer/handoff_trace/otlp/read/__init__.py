"""Readers that turn the formats other tools write into checked spans."""
