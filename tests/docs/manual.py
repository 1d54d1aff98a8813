"""The manual's pages and their fenced examples.

Every example is parsed by tests/docs, and run by tests/integration/manual unless it has a reason
not to be: one of `CANNOT_RUN`, or the line `<!-- not run: REASON -->` above its fence.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(
    r"^(?:<!-- not run: (?P<reason>[^\n]+) -->\n+)?"
    r"(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
CANNOT_RUN = {
    r"--env (metaworld|libero|pusht)|import simpler_env|simpler_env\.": "needs another simulator",
    r"lerobot:|\b(import|from) (torch|wandb|tensorboard)": "needs PyTorch or a logger",
    r"(robotrial|openpi|groot|vla-eval)://|--ray ": "needs a running server or cluster",
    r"^robotrial serve": "serves until it is stopped; tests/policies/remote runs it",
    r"^robotrial (real|unblind)": "needs an operator; tests/integration/browser is one",
    r"^robotrial demo": "has nothing to cut down; the check of the wheel runs it whole",
    r"^(pip|make|cd|export|apt-get|git) ": "sets up the machine",
    r"^(sbatch|ray|tensorboard|wandb) ": "is another project's program",
    r"^python (training|benchmarks)/|checkpoints/": "trains or measures for minutes",
}


@dataclass(frozen=True)
class Example:
    """A fenced block, or one command of a shell block."""

    page: Path
    line: int
    language: str
    text: str
    marked: str | None

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def why_not_run(self):
        reasons = (why for sign, why in CANNOT_RUN.items() if re.search(sign, self.text))
        return self.marked or next(reasons, None)

    @property
    def words(self):
        return shlex.split(re.sub(r"\$\w+", "1", self.text), comments=True)

    @property
    def arguments(self):
        """What a command hands to robotrial, if anything. It may be quoted, as for sbatch."""
        for words in (self.words, *map(str.split, self.words[1:])):
            if len(words) > 1 and words[0] == "robotrial":
                return words[1 : words.index(">")] if ">" in words else words[1:]
        return None


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


def examples_of(page):
    whole = text_of(page)
    for block in FENCE.finditer(whole):
        first = whole.count("\n", 0, block.start("text")) + 1
        text = re.sub(f"(?m)^{block['indent']}", "", block["text"])
        if block["language"] != "sh":
            yield Example(page, first, block["language"], text, block["reason"])
            continue
        for command in re.finditer(r"(?m)^[^#\s](?:.*\\\n)*.*", text):
            line = first + text.count("\n", 0, command.start())
            yield Example(page, line, "sh", command[0].replace("\\\n", " "), block["reason"])


EXAMPLES = [example for page in PAGES for example in examples_of(page)]
