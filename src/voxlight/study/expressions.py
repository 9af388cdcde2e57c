"""Model objects and fold schemes as text, spelled as in Python. The text is parsed, and never executed."""

import ast
from collections.abc import Collection
from typing import Any

import voxlight as vx
from voxlight.data.errors import InputError, unknown

MODELS = ("SVM", "Ridge", "LDA", "GNB", "Logistic", "Correlation")
MODELS_AND_WRAPPERS = (*MODELS, "SelectANOVA", "PCA", "RegressConfounds", "Tuned", "Platt")
SCHEMES = ("RunFolds", "ConsecutiveFolds", "BlockFolds", "BlockCombinations")


def build(text: str, flag: str, kinds: Collection[str]) -> Any:
    """Build the object that a call spells, or give back text that is no call. Bare words in it are text.

    >>> build("Tuned(ridge, grid=[1, 100], n_fine=0)", "--model", MODELS_AND_WRAPPERS)
    Tuned(model='ridge', grid=(1.0, 100.0), n_fine=0)
    """
    if "(" not in text:
        return text
    try:
        return _value(ast.parse(text.strip(), mode="eval").body, kinds)
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{flag} is {text!r}, which cannot be read ({error}). Write it as in Python.") from error


def _value(node: ast.expr, kinds: Collection[str]) -> Any:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item, kinds) for item in node.elts]
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    name = ast.unparse(node.func).removeprefix("vx.")
    if name not in kinds:
        raise unknown("object", name, kinds)
    options = {str(keyword.arg): _value(keyword.value, kinds) for keyword in node.keywords}
    return getattr(vx, name)(*(_value(argument, kinds) for argument in node.args), **options)
