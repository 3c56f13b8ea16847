"""Checks of the manual: its examples run, and its commands, names and links exist.

`CONTRIBUTING.md` describes the conventions that pages follow.
"""

import ast
import pkgutil
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
import typer
from PIL import Image
from synthetic_images import (
    create_background,
    create_walking_frames,
    load_portrait,
    paste_face,
    write_clip,
)

import headwise
from headwise.cli import app

ROOT = Path(__file__).parents[1]
MANUAL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ALL_PAGES = [*MANUAL_PAGES, ROOT / "CONTRIBUTING.md", ROOT / "recipes" / "README.md"]

FENCED_BLOCK = re.compile(
    r"(?P<skip_marker><!-- not run: [^\n]+ -->\n+)?"
    r'^```(?P<language>\w*)(?: title="(?P<file_name>[^"]+)")?\n(?P<code>.*?)^```$',
    re.DOTALL | re.MULTILINE,
)
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")


class CodeBlock(NamedTuple):
    language: str
    code: str
    file_name: str | None
    is_skipped: bool


def parametrize_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def read_code_blocks(page):
    return [
        CodeBlock(match["language"], match["code"], match["file_name"], bool(match["skip_marker"]))
        for match in FENCED_BLOCK.finditer(page.read_text(encoding="utf-8"))
    ]


def read_prose(page):
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))


def read_inline_code(page):
    return re.findall(r"`([^`]+)`", read_prose(page))


def parse_headwise_commands(code):
    """Return the arguments of each line of shell `code` that starts with `headwise`."""
    lines = re.findall(r"^(?:\$ )?headwise (.*)", code.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def is_runnable(arguments):
    """Return whether a command terminates without a camera, a network or a shell."""
    uses_camera = arguments[0] == "estimate" and arguments[1].isdigit()
    uses_network_or_shell = any("://" in word or word in ("|", ">", "&") for word in arguments)
    return not (arguments[0] == "serve" or uses_camera or uses_network_or_shell)


def get_options_by_command():
    group = typer.main.get_command(app)
    options = {}
    for name, cli_command in {"": group, **group.commands}.items():
        options[name] = {"--help"}
        for parameter in cli_command.params:
            options[name].update(parameter.opts, parameter.secondary_opts)
    return options


def get_heading_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_importable(dotted_name):
    try:
        pkgutil.resolve_name(dotted_name)
    except ImportError, AttributeError:
        return False
    return True


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    """Create the input files that the examples refer to."""
    directory = tmp_path_factory.mktemp("samples")
    Image.fromarray(load_portrait()).save(directory / "photo.jpg")
    write_clip(directory / "meeting.mp4", create_walking_frames())
    for name in ("recordings", "more"):
        (directory / name).mkdir()
        shutil.copy(directory / "meeting.mp4", directory / name)

    (directory / "photos").mkdir()
    for roll in range(-22, 22, 2):
        image = paste_face(create_background(size=(160, 160)), (80, 80), 56, roll)
        Image.fromarray(image).save(directory / "photos" / f"{roll}.jpg")

    for subject in range(1, 7):
        subject_directory = directory / "pointing04" / f"Person{subject:02}"
        subject_directory.mkdir(parents=True)
        for index, pan in enumerate(2 * [-60, 0, 60]):
            path = subject_directory / f"person{subject:02}1{index:02}+0{pan:+}.jpg"
            image = paste_face(
                create_background(subject, size=(160, 160)), (80, 80), 56, pan / 3 + index
            )
            Image.fromarray(image).save(path)
            path.with_suffix(".txt").write_text(f"{path.name}\n\nFace\n80\n80\n46\n56\n")
    return directory


@parametrize_pages(MANUAL_PAGES)
def test_examples_run(page, sample_directory, tmp_path, command):
    shutil.copytree(sample_directory, tmp_path, dirs_exist_ok=True)
    namespace = {"__name__": "__main__"}
    for block in read_code_blocks(page):
        if block.is_skipped:
            continue
        if block.file_name:
            (tmp_path / block.file_name).write_text(block.code, encoding="utf-8")
        elif block.language == "python":
            exec(compile(block.code, f"<example in {page.name}>", "exec"), namespace)
        elif block.language == "sh":
            for arguments in filter(is_runnable, parse_headwise_commands(block.code)):
                result = command(*arguments)
                assert result.status == 0, f"headwise {shlex.join(arguments)}\n{result.err}"


@parametrize_pages(ALL_PAGES)
def test_all_fences_are_parsed(page):
    # An indented or mistyped fence would silently exclude its example from the other tests.
    assert "```" not in read_prose(page)


@parametrize_pages(ALL_PAGES)
def test_python_names_exist(page):
    names = []
    for code in read_inline_code(page):
        names += re.findall(r"^headwise(?:\.\w+)+", code)
    for block in read_code_blocks(page):
        if block.language == "python":
            for node in ast.walk(ast.parse(block.code)):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("headwise"):
                    names += [f"{node.module}.{alias.name}" for alias in node.names]
    assert [name for name in names if not is_importable(name)] == []


@parametrize_pages(ALL_PAGES)
def test_commands_and_options_exist(page):
    options_by_command = get_options_by_command()
    inline_code = read_inline_code(page)
    shell_code = [block.code for block in read_code_blocks(page) if block.language != "python"]
    for code in inline_code + shell_code:
        for arguments in parse_headwise_commands(code):
            name = "" if arguments[0].startswith("-") else arguments[0]
            assert name in options_by_command, arguments
            assert set(OPTION.findall(" ".join(arguments))) <= options_by_command[name], arguments

    # An option without its command may also belong to one of the repository's scripts.
    known_options = set().union(*options_by_command.values())
    for script in [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("recipes/**/*.py")]:
        known_options.update(OPTION.findall(script.read_text(encoding="utf-8")))
    bare_options = {match[0] for code in inline_code if (match := OPTION.match(code))}
    assert bare_options - known_options == set()


@parametrize_pages(ALL_PAGES)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        linked_path = page.parent / target if target else page
        assert linked_path.exists(), target
        if anchor:
            assert anchor in get_heading_anchors(linked_path), f"{target}#{anchor}"


@parametrize_pages(MANUAL_PAGES)
def test_page_assumes_no_files_outside_repository(page):
    assert "../shared" not in page.read_text(encoding="utf-8")


def test_contributing_lists_every_top_level_module():
    package_paths = [*ROOT.glob("src/headwise/[a-z]*.py"), *ROOT.glob("src/headwise/[a-z]*/")]
    expected = {path.name + "/" * path.is_dir() for path in package_paths}
    assert expected - set(read_inline_code(ROOT / "CONTRIBUTING.md")) == set()


def test_api_reference_lists_every_public_name():
    page = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert set(headwise.__all__) - set(re.findall(r"\w+", page)) == set()
