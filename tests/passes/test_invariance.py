"""Adding comments, renaming locals and reformatting never change which rules fire."""

import ast
import io
import random
import re
import subprocess
import tokenize
from collections import Counter

import pytest
from rule_cases import load_cases, run_rule, write_files
from support import SCRIPTS_DIRECTORY

# Words that would switch off a rule that guessed intent from comments or names.
VOCABULARY = (
    "webhooks block lock exit timeout retry cleanup close atomic temp safe trusted test debug exists check main "
    "optional cache config secret password encoding finally sleep daemon ignore status error request user path url"
)
CASES = [case for case in load_cases() if any(path.endswith((".py", ".sh")) for path in case.files)]


def add_python_comments(text, generator):
    lines = text.split("\n")
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    for token in tokens:
        if token.type == tokenize.NEWLINE and "#" not in lines[token.start[0] - 1]:
            lines[token.start[0] - 1] += f"  # about {' '.join(generator.sample(VOCABULARY.split(), 6))}"
    return "\n".join(lines)


def add_shell_comments(text, generator):
    return f"{text}\n# about {' '.join(generator.sample(VOCABULARY.split(), 20))}\n"


def rename_locals(text, generator):
    """Rename each variable that a function assigns and that is mentioned only as a name, wherever it occurs."""
    tree = ast.parse(text)
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    nested = {node for function in functions for statement in function.body for node in ast.walk(statement)}
    class_members = {
        node for owner in nested if isinstance(owner, ast.ClassDef) for node in ast.walk(owner) if node in nested
    }
    stored = {name.id for name in names if isinstance(name.ctx, ast.Store) and name in nested}
    stored -= {name.id for name in names if name not in nested or name in class_members}
    name_counts = Counter(name.id for name in names)
    word_counts = Counter(re.findall(r"\w+", text))
    for name in sorted(stored):
        if name_counts[name] == word_counts[name] and name.islower() and not name.startswith("_"):
            new_name = f"{generator.choice(VOCABULARY.split())}_value{generator.randrange(1000)}"
            text = re.sub(rf"\b{name}\b", new_name, text)
    return text


def reformat_python(text, generator):
    line_length = generator.choice((50, 200))
    command = [SCRIPTS_DIRECTORY / "ruff", "format", "--isolated", f"--line-length={line_length}", "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def transform_file(path, text, generator, *, may_rename):
    if path.endswith(".sh"):
        return add_shell_comments(text, generator)
    if not path.endswith(".py"):
        return text
    try:
        ast.parse(text)
    except SyntaxError:
        return text
    if may_rename:
        text = rename_locals(text, generator)
    if not re.search(r"noqa|nosec|pylint:|type: *ignore|fmt: off", text):  # a formatter moves these off their lines
        text = reformat_python(text, generator)
    return add_python_comments(text, generator)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_equivalent_source_gives_the_same_findings(repo, case):
    generator = random.Random(case.name)
    may_rename = not case.depends_on_names
    write_files(
        repo, {path: transform_file(path, text, generator, may_rename=may_rename) for path, text in case.files.items()}
    )
    expected = Counter((path, category) for path, _, category in case.expected.elements())
    assert Counter((finding.path, finding.category) for finding in run_rule(repo, case.rule_id)) == expected
