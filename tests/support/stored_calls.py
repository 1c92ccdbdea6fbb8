"""Puts a model's work into a store directly, where a test needs it the same each time."""

from engine.config import ModelSettings
from engine.model.provider import Stop, Usage
from engine.store.calls import CallState, Purpose
from engine.store.records import Operator, Origin, Status
from engine.store.store import Draft

MODEL = "claude-sonnet-5-6"
HOSTILE = "buf[i] = x[/tid]; [bold]\x1b[31m\x1b]0;title\x07"
PROMPT = "# The task\nMake #2 faster.\n\n```cuda\n__global__ void send(int *rows);\n```\n"
REPLY = """The wait for each chunk can move to just before its first use.

<<<<<<< SEARCH
  gin.waitSignal(ncclCoopCta(), signal, expected);
=======
  if (chunk == first) gin.waitSignal(ncclCoopCta(), signal, expected);  // once is enough
>>>>>>> REPLACE
"""
SUMMARY = """# Digest
Pipelining over GIN wins; six chunks beat four and eight.

# Recommendations
1. Issue puts from one warp.
2. Fuse the wait into the consumer."""


def add_draft(store, operator=Operator.DIFF, **rest):
    store.set_model_settings(ModelSettings(models=(MODEL,)), ModelSettings())
    return store.add(Draft(Origin.MODEL, None, "", 2, 0, model=MODEL, operator=operator, **rest))


def add_call(store, candidate, purpose, reply, state=CallState.USED, prompt=PROMPT, **ending):
    calls = store.calls
    calls.request(purpose, MODEL, candidate, 0)
    number = calls.open()[-1].id
    calls.begin(number, prompt, 0.25)
    calls.set_reply(number, reply)
    if state is CallState.FAILED:
        calls.end(number, state, **ending)
    elif state is not CallState.SENT:
        usage = Usage(2100, 1450, 0, 9800)
        calls.end(number, state, usage, **{"usd": 0.0197, "is_bound": False} | ending)
    return number


def fill(store):
    """A draft that was refused, and one that is being written. Returns their ids."""
    with store.transaction():
        refused, writing = add_draft(store), add_draft(store, Operator.CROSSOVER, mate=3)
        problem = "the model refused: it gave no reason"
        ending = {"stop": Stop.REFUSED, "problem": problem}
        add_call(store, refused, Purpose.DIRECTIVE, "", CallState.DISCARDED, **ending)
        store.change(refused, status=Status.DROPPED, reason=problem)
        add_call(
            store, writing, Purpose.DIRECTIVE, "{", CallState.FAILED, problem="the stream broke"
        )
        add_call(store, writing, Purpose.DIRECTIVE, '{"backend": "gin"}')
        store.set_directive(writing, store.champion().directive, "Wait once, not for each chunk.")
        add_call(store, None, Purpose.SUMMARY, "{}")
        store.summaries.add(MODEL, "earlier", SUMMARY)
        add_call(store, writing, Purpose.CODE, REPLY, CallState.SENT)
    return refused, writing
