"""Credit what an app does to the trial that caused it: model calls, spans and prices."""
