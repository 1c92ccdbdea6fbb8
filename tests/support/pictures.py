"""Screenshots that need nothing from the network."""

import operator
import re

from rich.console import Console


def leave_out_web_fonts(set_item=operator.setitem):
    defaults = Console.export_svg.__kwdefaults__
    template = re.sub(r"@font-face \{\{.*?\}\}", "", defaults["code_format"], flags=re.DOTALL)
    template = template.replace("<svg ", '<svg xml:space="preserve" ')
    set_item(defaults, "code_format", re.sub(r"<!--.*?-->", "", template))
