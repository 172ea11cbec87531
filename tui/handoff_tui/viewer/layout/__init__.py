"""Laying styled text out in lines of a given width. It knows neither Textual nor traces."""
