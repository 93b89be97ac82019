"""Tables that a script keeps up to date within a page."""

import re


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(line) + " |\n" for line in lines)


def rewrite(page, table):
    """Put `table(NAME)` between each `<!-- NAME -->` and its `<!-- end -->`."""

    def fill(match):
        return f"<!-- {match[1]} -->\n\n{table(match[1])}\n<!-- end -->"

    text = page.read_text("utf-8")
    page.write_text(re.sub(r"<!-- (\S+) -->.*?<!-- end -->", fill, text, flags=re.S), "utf-8")
