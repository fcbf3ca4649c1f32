"""The web UI, and the HTML report that is made from the same templates."""
