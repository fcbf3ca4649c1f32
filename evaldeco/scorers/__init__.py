"""Built-in scorers and judges. Each loads the library it needs on first use."""

from evaldeco.scorers.text import contains, exact_match, levenshtein

__all__ = ["contains", "exact_match", "levenshtein"]
