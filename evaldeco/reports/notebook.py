"""Write a document as HTML for a notebook cell."""

from collections.abc import Iterable
from html import escape

from evaldeco.reports.document import Block, Line, Table, one_line, visible


def notebook_html(blocks: Iterable[Block]) -> str:
    # The classes keep a notebook from typesetting "$5 and $6" as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, blocks))}</div>'


def _html(block: Block) -> str:
    if isinstance(block, Line):
        return f"<div>{escape(one_line(''.join(phrase.text for phrase in block.phrases)))}</div>"
    if isinstance(block, Table):
        rows = [_cells("td", [phrase.text for phrase in row]) for row in block.rows]
        return f"<table><thead>{_cells('th', block.headers)}</thead>{''.join(rows)}</table>"
    return f"<pre>{escape(visible(block.text))}</pre>"


def _cells(tag: str, texts: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(one_line(text))}</{tag}>' for text in texts)}</tr>"
