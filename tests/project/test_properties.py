"""What holds for any source, any edit and any directive."""

import re
from dataclasses import dataclass, replace
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.model.edits import EditError, apply_reply
from engine.space.directive import DIMENSIONS, MAX_CHUNKS, NAMED_VALUES, Directive
from engine.space.pins import parse_pins
from engine.space.readback import restate, stated_directive
from engine.steer.drafts import directive_from
from engine.workload.blocks import check_source, find_blocks, first_frozen_change, replace_block
from tests.support.properties import examples
from tests.support.scripted_model import swapping

MARKERS = "// {}", "  //{}", "/* {} */", "\t// ==== {} ====", "# {}"
# Each has room for a number, which makes its line the only one of its kind.
STATEMENTS = "f{}(x);", 'puts("// {} ```");', "y = {} << 4;  // a ==== b", "k<<<{}, 1>>>(\\n);"
FROZEN = *STATEMENTS, "// caf\udce9 {}", "\tint a{};\x0c ", "// {}\u2028"
ODD = "a \t\r\x0c\x85\u2028\ufeff`=<>\\/*"
WRAPPINGS = "{}", "Here it is.\n\n```cuda\n{}```\n\nIt is quicker.", "```\n{}```"


@dataclass(frozen=True)
class Program:
    """A model of a source: gaps of frozen lines, with a block between each two."""

    gaps: list
    blocks: list
    marker: str
    indent: str
    ending: str

    def lines(self):
        lines = list(self.gaps[0])
        for index, (body, gap) in enumerate(zip(self.blocks, self.gaps[1:], strict=True)):
            lines += [self.marker.format(f"EVOLVE-BLOCK-START part{index}")]
            lines += [self.indent + each for each in body]
            lines += [self.marker.format("EVOLVE-BLOCK-END"), *gap]
        return lines

    def text(self, lines=None):
        return "".join(each + self.ending for each in lines or self.lines())

    def with_block(self, index, body):
        return replace(self, blocks=[*self.blocks[:index], body, *self.blocks[index + 1 :]])


def lines_of(forms, numbers, least=1):
    chosen = st.lists(st.sampled_from(forms), min_size=least, max_size=4)
    return chosen.map(lambda forms: [each.format(next(numbers)) for each in forms])


@st.composite
def programs(draw):
    numbers, blocks = count(100), draw(st.integers(1, 3))
    return Program(
        [draw(lines_of(FROZEN, numbers)) for _ in range(blocks + 1)],
        [draw(lines_of(STATEMENTS, numbers)) for _ in range(blocks)],
        draw(st.sampled_from(MARKERS)),
        draw(st.sampled_from(["", "  ", "\t"])),
        draw(st.sampled_from(["\n", "\r\n"])),
    )


@st.composite
def changes(draw):
    """A program, one of its blocks, a stretch of that, and new lines for the stretch."""
    program = draw(programs())
    index = draw(st.integers(0, len(program.blocks) - 1))
    start = draw(st.integers(0, len(program.blocks[index]) - 1))
    stop = draw(st.integers(start + 1, len(program.blocks[index])))
    return program, index, slice(start, stop), draw(lines_of(STATEMENTS, count(900)))


VALUES = {name: st.sampled_from(kind) for name, kind in NAMED_VALUES.items()}
VALUES["chunks"] = st.integers(2, MAX_CHUNKS)
PINS = st.fixed_dictionaries({}, optional=VALUES)
DIRECTIVES = st.builds(Directive.of, **VALUES)
CALLS = {"host": "ncclSend", "copy-engine": "ncclPutSignal", "gin": "ncclGin"}
CALLS["lsa"] = "ncclGetLsaPointer"


def with_calls(program, directive):
    return program.with_block(0, [f"{CALLS[each]}(x);" for each in directive.backend.parts])


@examples(30)
@given(programs())
def test_blocks_are_found_as_they_were_written(program):
    check_source(source := program.text(), "it")
    found = [(each.name, source[each.start : each.end]) for each in find_blocks(source)]
    bodies = (program.text([program.indent + line for line in body]) for body in program.blocks)
    assert found == [(f"part{index}", body) for index, body in enumerate(bodies)]


@examples(30)
@given(programs(), st.data())
def test_a_missing_marker_is_refused_with_a_line(program, data):
    lines = program.lines()
    del lines[data.draw(st.sampled_from([at for at, each in enumerate(lines) if "EVOLVE" in each]))]
    with pytest.raises(InputError, match=r"^it:\d+: "):
        check_source(program.text(lines), "it")


@examples(30)
@given(programs(), st.integers(0, len("EVOLVE-BLOCK") - 1), st.sampled_from(["", "X", "e"]))
def test_a_slip_in_every_marker_is_not_taken_for_a_file_without_blocks(program, at, slip):
    mistyped = "EVOLVE-BLOCK"[:at] + slip + "EVOLVE-BLOCK"[at + 1 :]
    with pytest.raises(InputError, match=f"^it:{len(program.gaps[0]) + 1}: .* is not read as"):
        check_source(program.text().replace("EVOLVE-BLOCK", mistyped), "it")


@examples(30)
@given(changes(), st.data())
def test_a_frozen_change_is_found_at_its_line_whatever_the_blocks_hold(change, data):
    program, index, _, new = change
    edited = program.with_block(index, new)
    body = "".join(f"{program.indent}{each}\n" for each in new)
    assert replace_block(program.text(), f"part{index}", body) == edited.text()
    assert first_frozen_change(program.text(), edited.text(), "it") is None
    lines = edited.lines()
    at = lines.index(data.draw(st.sampled_from([each for gap in program.gaps for each in gap])))
    lines[at] += ";"
    assert first_frozen_change(program.text(), program.text(lines), "it") == at + 1


@examples(60)
@given(changes(), st.booleans(), st.sampled_from(["", "    "]), st.sampled_from(WRAPPINGS))
def test_an_edit_changes_its_lines_alone_and_in_the_files_style(change, is_whole, indent, wrapping):
    program, index, stretch, new = change
    body = list(program.blocks[index])
    old, body[stretch] = body[stretch], new
    old, new, whole = ("\n".join(indent + each for each in part) for part in (old, new, body))
    block = f"// EVOLVE-BLOCK-START part{index}\n{whole}\n// EVOLVE-BLOCK-END\n"
    reply = wrapping.format(block if is_whole else swapping(old, new))
    assert apply_reply(program.text(), reply) == program.with_block(index, body).text()


@examples(30)
@given(programs(), st.data())
def test_an_edit_of_frozen_text_spoils_the_whole_reply(program, data):
    frozen = data.draw(st.sampled_from([each for gap in program.gaps for each in gap]))
    sound = swapping(program.blocks[0][0], "g();")
    assert "g();" in apply_reply(program.text(), sound)
    with pytest.raises(EditError):
        apply_reply(program.text(), sound + swapping(frozen, "h();"))


@examples(60)
@given(programs(), st.data())
def test_whatever_an_edit_holds_the_frozen_text_stays(program, data):
    signs = ["<<<<<<< SEARCH", "=======", ">>>>>>> REPLACE", "```", "", "g(); \\", "/*"]
    line = st.sampled_from(program.lines()) | st.sampled_from(signs) | st.text(ODD, max_size=3)
    new = "\n".join(data.draw(st.lists(line, max_size=4)))
    try:
        result = apply_reply(program.text(), swapping(program.blocks[-1][-1], new))
    except EditError:
        return
    assert first_frozen_change(program.text(), result, "it") is None
    assert not re.search(r"^(<{7}|={7}|>{7})", result, re.MULTILINE)


@examples(40)
@given(DIRECTIVES, st.sampled_from([str, str.upper, lambda text: text.replace("-", "_")]))
def test_a_directive_is_read_back_as_it_is_printed(directive, spelt):
    assert Directive.of(**parse_pins([spelt(str(directive))])) == directive
    assert directive_from(parse_pins([str(directive)])) == directive


@examples(30)
@given(programs(), DIRECTIVES, DIRECTIVES)
def test_a_source_states_the_last_directive_that_it_was_given(program, first, last):
    source = with_calls(program, last).text()
    stated = restate(restate(source, first), last)
    assert stated_directive(stated) == last
    assert stated == restate(source, last)
    assert first_frozen_change(source, stated, "it") is None


@examples(60)
@given(DIRECTIVES, PINS)
def test_a_changed_directive_has_every_value_asked_for_or_is_refused(base, pins):
    try:
        changed = directive_from(pins, base)
    except InputError as error:
        assert "does not apply" in error.cause
        return
    assert changed.matches(pins)
    following = {"granularity", "placement"} if pins.keys() & {"chunks", "placement"} else set()
    for name in set(DIMENSIONS) - pins.keys() - following:
        assert len({getattr(base, name), getattr(changed, name)} - {None}) <= 1
    assert base.distance(changed) == changed.distance(base) <= len(pins) + ("chunks" in pins)
