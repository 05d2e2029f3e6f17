"""Build the manual, from the top folder: sphinx-build -W -c docs . build/manual"""

import importlib
import inspect
from importlib import metadata

import typer.main

from mrp_ei.cli.commands import app

project, release = "mrp-ei", metadata.version("mrp-ei")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["*.md", "data/README.md", "docs/**.md", "examples/**.md"]
html_theme = "furo"
default_role = "literal"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"

PUBLIC = [
    "mrp_ei",
    "mrp_ei.plot",
    "mrp_ei.report",
    "mrp_ei.history",
    "mrp_ei.datasets",
    "poststrat",
    "poststrat.geography",
]


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command, info_name=f"mrp-ei {name}", terminal_width=96)
        yield f"## {name}\n\n```text\n{command.get_help(context)}\n```"


def api():
    seen = set()
    for module in map(importlib.import_module, PUBLIC):
        yield f"## {module.__name__}\n\n{inspect.getdoc(module)}"
        for name in module.__all__:
            path, found = f"{module.__name__}.{name}", getattr(module, name)
            if found in seen:
                continue
            seen.add(found)
            if inspect.isclass(found):
                members = "   :members:\n   :inherited-members: BaseException, Exception, Warning"
                yield f"```{{eval-rst}}\n.. autoclass:: {path}()\n{members}\n```"
            elif callable(found):
                yield f"```{{eval-rst}}\n.. autofunction:: {path}\n```"


def generate(_app, page, source):
    if parts := {"docs/commands": commands, "docs/api": api}.get(page):
        source[0] = "\n\n".join([source[0], *parts()])


def setup(sphinx):
    sphinx.connect("source-read", generate)
