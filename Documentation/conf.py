# SPDX-License-Identifier: GPL-2.0
project: str = "objzone"
highlight_language: str = "c"
html_show_copyright: bool = False
