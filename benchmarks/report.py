"""Write measured figures into the documentation."""

from collections.abc import Iterable, Sequence
from pathlib import Path


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def write_section(path: Path | str, name: str, text: str) -> None:
    """Replace what lies between ``<!-- name:start -->`` and ``<!-- name:end -->``.

    A missing file is created, and missing markers are added at the end.
    """
    path = Path(path)
    start, end = f"<!-- {name}:start -->", f"<!-- {name}:end -->"
    page = path.read_text(encoding="utf-8") if path.exists() else ""
    if start not in page and end not in page:
        page = f"{page.rstrip()}\n\n{start}{end}\n".lstrip()
    before, _, rest = page.partition(start)
    if end not in rest:
        raise ValueError(f"{path} needs {start} followed by {end}; restore the missing marker.")
    after = rest.partition(end)[2]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{before}{start}\n{text.strip()}\n{end}{after}", encoding="utf-8")
