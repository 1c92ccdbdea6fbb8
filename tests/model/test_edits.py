import random

import pytest

from engine.model.edits import EditError, apply_reply, find_json
from engine.workload.blocks import find_blocks, first_frozen_change
from tests.conftest import ROOT

SOURCE = """\
#include <nccl.h>
void prepare(float* data) {
  clear(data);
}

// EVOLVE-BLOCK-START kernels
__global__ void scale(float* data, int count) {
  if (threadIdx.x < count) {
    data[threadIdx.x] *= 2;
  }
  __syncthreads();
}
// EVOLVE-BLOCK-END

int main() {
  prepare(data);
  // EVOLVE-BLOCK-START step
  clear(data);
  launch(data, 64);
  wait(stream);
  exchange(data);
  wait(stream);
  // EVOLVE-BLOCK-END
  verify(data);
  return report();
}
"""
EMPTY = "a();\n// EVOLVE-BLOCK-START\n// EVOLVE-BLOCK-END\nb();\n"
SEED = (ROOT / "workloads/moe/seed.cu").read_text()
WIDER = SOURCE.replace("64", "128")
START, END = "// EVOLVE-BLOCK-START", "// EVOLVE-BLOCK-END"


def edit(search, replace):
    lines = "<<<<<<< SEARCH", search, "=======", replace, ">>>>>>> REPLACE"
    return "".join(f"{line}\n" for line in lines if line)


def fenced(code, language="cuda"):
    return f"Here is the code.\n\n```{language}\n{code}```\n\nIt should be faster.\n"


def body(source, index):
    found = find_blocks(source)[index]
    return source[found.start : found.end]


def block(name, code):
    return f"{START} {name}\n{code}{END}\n"


def without(source, text):
    return "".join(line for line in source.splitlines(True) if text not in line)


def complaint(reply, source=SOURCE):
    with pytest.raises(EditError) as raised:
        apply_reply(source, reply)
    return str(raised.value)


WIDEN = edit("  launch(data, 64);", "  launch(data, 128);")
STEP = body(WIDER, 1)


@pytest.mark.parametrize(
    "reply",
    [
        WIDEN,
        fenced(WIDEN),
        fenced(WIDEN, "diff"),
        fenced(WIDEN).replace("\n", "\r\n"),
        f"Plan\n=======\n{fenced('launch(data, n);' + chr(10))}{WIDEN}",
        f"As follows: ```cpp\n{WIDEN}```",
        edit("```\n  launch(data, 64);\n```", "```\n  launch(data, 128);\n```"),
        edit("launch(data, 64);", "launch(data, 128);"),
        edit("\tlaunch(data,  64);  ", "\tlaunch(data, 128);"),
        edit("\n  launch(data, 64);\n", "\n  launch(data, 128);\n"),
        edit("data, 64", "data, 128"),
        edit("64", "96") + edit("96", "128"),
        block("step", STEP),
        fenced(block("step", STEP)),
        fenced(block("step", STEP), "text"),
        fenced(block("step", STEP.replace("  ", ""))),
        fenced(block("step", STEP.replace("  ", "\t"))),
        fenced(block("", STEP)),
        f"{START} step\n```\n{STEP}```\n{END}\n",
        fenced(block("step", body(SOURCE, 1))) + fenced(block("step", STEP)),
        fenced(f"int main() {{\n  // ...\n{block('step', STEP)}  // ... rest unchanged\n}}\n"),
        WIDER,
        fenced(WIDER),
        f"Here it is.\n{WIDER}That is all.",
        fenced(WIDER.replace("  verify(data);", "    verify(data);  // check")),
        fenced(without(WIDER, "EVOLVE")),
        without(WIDER, "EVOLVE"),
        fenced(without(WIDER, "BLOCK-END")),
        fenced(f"{START} step\n{STEP}"),
        fenced(f"{STEP}{END}\n"),
        fenced(STEP),
        STEP,
    ],
)
@pytest.mark.parametrize("style", [("\n", "\n"), ("\n", "\r\n"), ("  ", "\t")])
def test_each_way_to_write_a_change_keeps_the_file_s_own_style(reply, style):
    assert apply_reply(SOURCE.replace(*style), reply) == WIDER.replace(*style)


@pytest.mark.parametrize("theirs", ["  ", "    ", "\t"])
@pytest.mark.parametrize("ours", ["  ", "    ", "\t"])
def test_new_levels_are_indented_as_the_file_is(ours, theirs):
    loop = "  for (;;) {\n    if (more) {\n      exchange(data);\n    }\n  }"
    wanted = SOURCE.replace("  exchange(data);", loop)
    for reply in edit("  exchange(data);", loop), block("step", body(wanted, 1)):
        result = apply_reply(SOURCE.replace("  ", ours), reply.replace("  ", theirs))
        assert result == wanted.replace("  ", ours)


def test_a_reply_in_the_file_s_style_keeps_its_alignment():
    aligned = "  exchange(data, {\n      first,\n      second});"
    result = apply_reply(SOURCE, edit("  exchange(data);", aligned))
    assert result == SOURCE.replace("  exchange(data);", aligned)


def test_an_empty_replace_deletes():
    deletion = edit("  exchange(data);", "")
    assert apply_reply(SOURCE, deletion) == without(SOURCE, "exchange")
    assert apply_reply(SOURCE, deletion + WIDEN) == without(WIDER, "exchange")
    assert body(apply_reply(SOURCE, block("step", "")), 1) == ""


def test_a_match_outside_the_blocks_is_passed_over():
    result = apply_reply(SOURCE, edit("  clear(data);", "  zero(data);"))
    assert result == SOURCE.replace("step\n  clear", "step\n  zero")


@pytest.mark.parametrize(
    ("search", "replace"),
    [
        ("exchange(data);\nwait(stream);", "exchange(data);\nwait(stream);\ndone();"),
        (f"wait(stream);\n{END}", f"wait(stream);\ndone();\n{END}"),
        (f"{END}\nverify(data);", f"done();\n{END}\nverify(data);"),
    ],
)
def test_an_insertion_at_the_end_leaves_the_marker_its_line(search, replace):
    wanted = SOURCE.replace(f"  {END}", f"  done();\n  {END}")
    assert apply_reply(SOURCE, edit(search, replace)) == wanted


@pytest.mark.parametrize(
    "reply", [block("", "c();\n"), edit(START, f"{START}\nc();"), fenced("c();\n")]
)
def test_an_empty_block_is_filled(reply):
    assert apply_reply(EMPTY, reply) == EMPTY.replace(END, f"c();\n{END}")


def test_whole_blocks_and_edits_together():
    reply = fenced(block("kernels", "void none() {}\n")) + fenced(WIDEN)
    assert apply_reply(SOURCE, reply) == WIDER.replace(body(SOURCE, 0), "void none() {}\n")


def test_blocks_without_names():
    source = "".join(f"before{n}();\n{block('', '')}" for n in range(8))
    result = apply_reply(source, "".join(fenced(block("", f"f({n});\n")) for n in range(8)))
    assert [body(result, n) for n in range(8)] == [f"f({n});\n" for n in range(8)]
    result = apply_reply(source, fenced(f"before5();\n{block('', 'f();' + chr(10))}"))
    assert [n for n in range(8) if body(result, n)] == [5]
    assert "all 8 in order" in complaint(block("", "f();\n"), source)


def test_a_real_seed():
    wanted = SEED.replace("kRowThreads = 128", "kRowThreads = 64")
    for reply in wanted, fenced(block("kernels", body(wanted, 0))), fenced(body(wanted, 0)):
        assert apply_reply(SEED, reply) == wanted
    assert "which block" in complaint(fenced("constexpr int kRowThreads = 64;\n"), SEED)
    assert "EVOLVE-BLOCK-START" in complaint(fenced(without(wanted, "EVOLVE")), SEED)


def test_odd_frozen_bytes_survive():
    def odd(source):
        return "\ufeff// caf\udce9 \x0c\u2028 \t\r\n" + source.rstrip("\n")

    for reply in WIDEN, fenced(WIDER):
        assert apply_reply(odd(SOURCE), reply) == odd(WIDER)


@pytest.mark.parametrize(
    "second",
    [edit("  exchange(data);", "  put(data);"), block("kernels", "void none() {}\n")],
)
def test_text_that_ends_inside_an_edit_is_refused(second):
    lines = second.splitlines(True)
    for count in range(1, len(lines)):
        assert complaint(WIDEN + "".join(lines[:count]))
    assert "never closed" in complaint(f"{WIDEN}```\n{second}")
    assert "no whole edit" in complaint(f"{WIDEN}<<<<<<< SEA")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (edit("  wait(stream);", ""), "matches 2 places"),
        (WIDEN + edit("  exchange(dota);", ""), "edit 2 matches nothing"),
        (edit("launch(data, 6", "launch(data, 7"), "matches nothing"),
        (edit("", "f();"), "empty SEARCH"),
        (WIDEN.replace("=======\n", ""), "exactly one ======="),
        (WIDEN.replace("=======\n", "=======\n" * 2), "exactly one ======="),
        (WIDEN.replace(">>>>>>> REPLACE\n", "") + WIDEN, "not closed"),
        (WIDEN.replace("<<<<<<< SEARCH\n", ""), "no whole edit"),
        (block("step", "a();\n=======\nb();\n"), "no whole edit"),
        (block("step", WIDEN), "pair up"),
        (WIDEN + edit("  verify(data);", ""), "only frozen text"),
        (edit(f"  {END}\n  verify(data);", f"  {END}"), "frozen"),
        (edit(f"  wait(stream);\n  {END}", "  wait(stream);"), "frozen"),
        (edit(f"  wait(stream);\n  {END}", f"  wait(stream); {END}"), "frozen"),
        (edit("  exchange(data);", f"{END}\nf();\n{START} more"), "frozen"),
        (edit(f"{START} step", f"{START} other"), "frozen"),
        (fenced(WIDER.replace("report()", "0")), "`return 0;` changes frozen"),
        (WIDER.replace("report()", "0"), "`return 0;` changes frozen"),
        (fenced(without(WIDER, "verify")), "`verify(data);` is left out"),
        (fenced("#include <mma.h>\n" + block("step", STEP)), "mma.h"),
        (fenced(without(WIDER, "EVOLVE").replace("report()", "0")), "EVOLVE-BLOCK-START"),
        (block("kernels", "int main() { return 0; }\n"), "second `main`"),
        (fenced(block("kernels", "void none() {}\n")) + fenced(STEP), "'step' has no markers"),
        (block("steps", STEP), "kernels, step"),
        (block("step", STEP) + block("step", "f();\n"), "two versions"),
        (block("step", "#define A \\\n"), "backslash"),
        (f"{START} step\n{STEP}", "pair up"),
        (fenced(f"{START} step\nif (a) {{\n{STEP}"), "not a whole block"),
        (fenced("unrelated();\n"), "which block"),
        (fenced("-  launch(data, 64);\n+  launch(data, 128);\n", "diff"), "no edit"),
        ("I would use more threads.", "no edit"),
        ("", "no edit"),
        (edit("  exchange(data);", "  exchange(data);"), "changes nothing"),
        (WIDEN + edit("128", "64"), "changes nothing"),
        (fenced(SOURCE), "changes nothing"),
        (block("step", body(SOURCE, 1) + "\n"), "changes nothing"),
    ],
)
def test_a_complaint_says_what_is_wrong(reply, said):
    assert said in complaint(reply)


def test_a_whole_program_never_goes_into_the_only_block():
    source = f"void prepare() {{}}\n{block('', 'void f() {}' + chr(10))}int main() {{ f(); }}\n"
    assert "second `main`" in complaint(fenced("void f() {}\nint main() { g(); }\n"), source)


def test_a_fragment_never_replaces_the_only_block():
    assert "not a whole" in complaint(fenced("launch(data, 32);\n"), block("step", STEP))


def test_a_complaint_quotes_the_nearest_lines():
    said = complaint(edit("  if (threadIdx.x <= count) {\n    data[threadIdx.x] *= 2;", ""))
    assert "no line `if (threadIdx.x <= count) {`" in said
    assert "  if (threadIdx.x < count) {\n    data[threadIdx.x] *= 2;\n" in said
    assert "  launch(data, 64);\n" in complaint(edit("launch(data, 32);", ""))
    assert "  exchange(data);\n  wait(stream);\n" in complaint(edit("wait(stream);", ""))


@pytest.mark.parametrize(
    "line",
    [
        "// ... rest unchanged",
        "/* ... */",
        "...",
        "// … existing code …",
        "// The rest of the function is unchanged.",
        "// (same as before)",
        "void f() { /* unchanged */ }",
        "void f() { ... }",
    ],
)
def test_a_placeholder_is_refused(line):
    assert line in complaint(block("step", f"  f();\n  {line}\n"))
    assert line in complaint(edit("  __syncthreads();", line))


@pytest.mark.parametrize(
    "line",
    ["// Unchanged from the seed.", "// chunks 0 ... n", "// ... and then wait", "catch (...) {}"],
)
def test_a_comment_on_real_code_is_no_placeholder(line):
    assert line in apply_reply(SOURCE, block("step", f"  {line}\n  f();\n"))


def test_no_jumble_of_a_reply_reaches_frozen_text():
    chance, applied = random.Random(0), 0
    for _ in range(3000):
        lines = chance.choice([WIDEN, fenced(WIDER), fenced(STEP), block("step", STEP)]).split("\n")
        for _ in range(chance.randrange(1, 4)):
            at = chance.randrange(len(lines))
            lines[at : at + chance.randrange(2)] = [chance.choice((SOURCE + WIDEN).split("\n"))]
        try:
            result = apply_reply(SOURCE, "\n".join(lines))
        except EditError:
            continue
        applied += 1
        assert first_frozen_change(SOURCE, result, "result") is None
        assert not any(text in result for text in ("<<<<", "====", ">>>>", "```"))
    assert applied > 300


@pytest.mark.parametrize(
    "text",
    [
        "@",
        "With {braces} and f() {} before: @. After.",
        "```json\n@\n```",
        'Not {"a": "this one, though it is much longer than the other"}\n```json\n@\n```',
        'A broken {"x": one, then @',
        'Of the form {"a": 0}: @',
    ],
)
def test_json_is_found(text):
    assert find_json(text.replace("@", '{"a": {"b": "} ```"}}')) == {"a": {"b": "} ```"}}


@pytest.mark.parametrize("text", ["", "f() {}", "[1]", '{"a": {"b": 1}, "c', '{"a":' * 5000])
def test_no_json_is_found(text):
    assert find_json(text) is None
