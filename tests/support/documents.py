"""The code that the manual shows."""

import re

from support.projects import REPOSITORY


def code_blocks(page, language):
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
