"""Runs the examples of docs/python.md as one session."""

import doctest
import re
import sys
from pathlib import Path

page = Path(__file__).parents[3] / "docs/python.md"
text = re.sub(r"^```.*$", "", page.read_text(), flags=re.MULTILINE)
examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(examples)
sys.exit(result.failed > 0 or result.attempted == 0)
