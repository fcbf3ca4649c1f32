"""Serve the web UI, and make the HTML report from the same templates."""
