# SPDX-License-Identifier: GPL-2.0
"""The header-doc directive: a public header, through the kernel's kernel-doc."""
import os
import re
import subprocess
import tempfile
from pathlib import Path
from textwrap import indent

from docutils.nodes import Node
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

TOP = Path(__file__).resolve().parent.parent
KERNEL_DOC = os.environ.get("KERNEL_DOC", f"{TOP}/build/linux-source/scripts/kernel-doc")

# A kernel-doc comment, then a prototype or a definition.
DOCUMENTED = re.compile(r"^/\*\*$.*?\*/\n(?:[^{;]*;|.*?^\}[^\n]*)\n", re.M | re.S)
# A macro at the end of a member, which kernel-doc would take for its name.
LAYOUT_HINT = re.compile(r" OZ_(PADDED|ATTRIBUTE)_\([^;\n]*\);")
BOILERPLATE = re.compile(
    r"^(/\* SPDX.*|OZ_(BEGIN|END)_|#pragma.*|#undef.*|#include.*|#.* OBJZONE_(\w+_)?H\b.*)\n", re.M
)


class HeaderDoc(SphinxDirective):
    required_arguments = 1

    def kernel_doc(self, text: str) -> str:
        with tempfile.NamedTemporaryFile("w", suffix=".h") as file:
            file.write(re.sub("^OZ_(API|INLINE) ", "", text, flags=re.M))
            file.flush()
            command = ["perl", KERNEL_DOC, "-rst", "-Wall", "-Werror", file.name]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise self.error(f"kernel-doc, which 'make docs' fetches, says: {result.stderr}")

        # To Sphinx, a struct and a function cannot have one name.
        page = result.stdout
        for name in re.findall(r"^struct (\w+) \{", text, flags=re.M):
            if f"{name}(" in text:
                page = page.replace(f".. c:struct:: {name}\n", f".. describe:: struct {name}\n")
        return page

    def run(self) -> list[Node]:
        path = TOP / "userlib/include" / self.arguments[0]
        text = LAYOUT_HINT.sub(";", path.read_text(encoding="utf-8"))
        self.env.note_dependency(str(path))

        # Constants and the smaller types are clearest as they are written.
        rest = re.sub(r"\n{3,}", "\n\n", BOILERPLATE.sub("", DOCUMENTED.sub("", text)))
        page = f".. code-block:: c\n\n{indent(rest.strip(), '   ')}\n\n{self.kernel_doc(text)}"
        self.state_machine.insert_input(page.expandtabs().splitlines(), str(path))
        return []


def setup(app: Sphinx) -> None:
    app.add_directive("header-doc", HeaderDoc)
