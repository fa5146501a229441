"""Each layer of the package imports only from its own and from those before it."""

import ast
from importlib.util import resolve_name

from support.material import ROOT

LAYERS = [
    {"errors", "fields", "files", "json_text", "sizes", "stage", "type_names", "added_token"},
    {"kernel"},
    {"text", "encoding"},
    {"normalizers", "pre_tokenizers", "models", "processors", "decoders"},
    {"engine"},
    {"trainers"},
    {"tokenizer"},
    {"batches"},
    {"jobs"},
    {"cli", "__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}


def imports(path):
    """The full name of everything that a file imports."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_follow_the_layers_and_never_reach_the_reference():
    faults = []
    for path in (ROOT / "streamtok").rglob("*.py"):
        layer = path.relative_to(ROOT / "streamtok").parts[0].removesuffix(".py")
        for name in imports(path):
            top, _, rest = name.partition(".")
            depth = DEPTH.get(rest.partition(".")[0], 0) if top == "streamtok" else 0
            if top == "tokenizers" or (layer != "__init__" and depth > DEPTH[layer]):
                faults.append(f"{path.relative_to(ROOT)} imports {name}")
    # The one exception: the reference's API has `Model.get_trainer`.
    allowed = "streamtok/models/base.py imports streamtok.trainers"
    assert [fault for fault in faults if not fault.startswith(allowed)] == []
