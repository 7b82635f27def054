# SPDX-License-Identifier: GPL-2.0
import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))

project: str = "objzone"
extensions: list[str] = ["header_doc"]
highlight_language: str = "c"
html_show_copyright: bool = False
