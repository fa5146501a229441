"""The package's layout: layers that import only from those before them, and no cycle."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from support.material import ROOT

LAYERS = [
    *(
        "version",
        "errors",
        "options",
        "keywords",
        "resources",
        "terminal",
        "storage",
        "kernel",
        "text",
    ),
    *("normalizers", "pre_tokenizers", "models", "processors", "decoders", "engine", "tokenizer"),
    *(
        "adapters",
        "pipeline",
        "corpus",
        "shards",
        "jobs",
        "training",
        "trainers",
        "cli",
        "__main__",
    ),
]
PACKAGE = ROOT / "streamtok"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(path):
    """Each module that a file imports: at its top, in a function, or for type checking."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield f"{module}.{alias.name}" if f"{module}.{alias.name}" in MODULES else module


IMPORTS = {name: set(imports(path)) for name, path in MODULES.items()}


def depth(module):
    """The package itself only gathers names, so it comes after every layer."""
    return LAYERS.index(module.split(".")[1]) if "." in module else len(LAYERS)


def test_imports_follow_the_layers():
    faults = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if other.split(".")[0] == "streamtok" and depth(other) > depth(module)
    ]
    assert faults == []


def test_no_import_cycle():
    """A cycle raises `CycleError`, which names its modules."""
    assert set(TopologicalSorter(IMPORTS).static_order()) >= MODULES.keys()


def test_no_module_imports_a_reference():
    imported = {other.split(".")[0] for others in IMPORTS.values() for other in others}
    assert not imported & {"tokenizers", "sentencepiece", "tiktoken"}


def test_every_file_and_package_at_the_root_is_a_layer():
    assert {name.split(".")[1] for name in MODULES if "." in name} == set(LAYERS)
