"""Write runs and comparisons as JSON, terminal text, Markdown, JUnit and CSV."""
