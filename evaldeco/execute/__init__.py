"""Run an eval's trials: read its rows, call the task, score and retry. It knows no database."""
