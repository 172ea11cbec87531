"""Widgets that draw only the lines in view, so that size does not matter."""
