"""Read a list or a mapping that Python printed, which is how pandas saves one in a cell."""

import ast
import re
from typing import Any

_STRING = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# numpy prints an array without commas, and Python would join ['a' 'b'] into ['ab'].
_ITEM_AND_GAP = re.compile(rf"""({_STRING}|[\w.]++|[\]}}])(\s++(?=-?[\w.]|['"\[{{]))?""")
_NUMPY_SCALAR = re.compile(r"np\.(str_|u?int\d+|float\d+)")


def parse_python_literal(text: str) -> Any:
    """Return the text's value as JSON data, or raise ValueError. No code is run."""
    source = _ITEM_AND_GAP.sub(lambda found: found[1] + ("," if found[2] else ""), text.strip())
    try:
        return _value(ast.parse(source, mode="eval").body)
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("it is not a Python literal") from None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Constant(str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.Call(function, [value]) if _NUMPY_SCALAR.fullmatch(ast.unparse(function)):
            return _value(value)
    raise ValueError("it is not a Python literal")
