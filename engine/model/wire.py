"""The Messages API's request, and the events of its reply."""

from typing import Any

from engine.config import ModelSettings
from engine.model.provider import Prompt, Stop, Usage

_BREAKPOINTS = 4
_COUNTS = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_write": "cache_creation_input_tokens",
    "cache_read": "cache_read_input_tokens",
}
_CUT_OFF = {
    "max_tokens": "it reached `max_tokens`, which thinking counts towards",
    "model_context_window_exceeded": "prompt and reply filled the model's context",
    "schema_enforcement_failed": "the server could not hold it to the schema",
}


def request_for(settings: ModelSettings, model: str, prompt: Prompt) -> dict[str, Any]:
    from anthropic import transform_schema

    system: list[dict[str, Any]] = [
        {"type": "text", "text": _sendable(text)} for text in prompt.stable if text.strip()
    ]
    # The first is shared most widely, and the last ones save the most.
    for block in (*system[:1], *system[1 - _BREAKPOINTS :]):
        block["cache_control"] = {"type": "ephemeral"}
    output: dict[str, Any] = {"effort": settings.effort} if settings.effort else {}
    if prompt.schema:
        output["format"] = {"type": "json_schema", "schema": transform_schema(prompt.schema)}
    optional = {"system": system, "output_config": output}
    return {
        "model": model,
        "max_tokens": settings.max_tokens,
        "messages": [{"role": "user", "content": _sendable(prompt.turn)}],
        **{name: value for name, value in optional.items() if value},
    }


def _sendable(text: str) -> str:
    """A source's bytes that were not UTF-8 become question marks."""
    return text.encode(errors="replace").decode()


class Events:
    """Compatible servers leave things out, so no field is taken for granted."""

    def __init__(self) -> None:
        self.begun = False
        self.stop_reason = ""
        self._details: dict[str, Any] = {}
        self._counts: dict[str, int] = {}
        self._final = False

    def take(self, event: dict[str, Any]) -> str:
        """Returns the text that it adds. Thinking adds none."""
        self.begun = True
        delta, block = _part(event, "delta"), _part(event, "content_block")
        self._count(_part(_part(event, "message"), "usage") | _part(event, "usage"))
        if delta.get("stop_reason"):
            self.stop_reason, self._details = (
                str(delta["stop_reason"]),
                _part(delta, "stop_details"),
            )
            self._final = _is_count(_part(event, "usage").get("output_tokens"))
        is_text = delta.get("type") == "text_delta" or block.get("type") == "text"
        return str((delta | block).get("text") or "") if is_text else ""

    @property
    def usage(self) -> Usage | None:
        """None rather than too little, since a budget rests on it."""
        usage = Usage(**self._counts)
        has_input = usage.input + usage.cache_write + usage.cache_read > 0
        return usage if has_input and (self._final or not self.stop_reason) else None

    def outcome(self) -> tuple[Stop, str]:
        if self.stop_reason in ("end_turn", "stop_sequence"):
            return Stop.COMPLETE, ""
        if self.stop_reason == "refusal":
            reasons = (self._details.get(key) for key in ("category", "explanation"))
            return Stop.REFUSED, ": ".join(map(str, filter(None, reasons))) or "no reason was given"
        return Stop.CUT_OFF, _CUT_OFF.get(self.stop_reason, f"it stopped with {self.stop_reason}")

    def _count(self, usage: dict[str, Any]) -> None:
        for ours, theirs in _COUNTS.items():
            if _is_count(usage.get(theirs)) and usage[theirs]:
                self._counts[ours] = usage[theirs]


def _part(whole: dict[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := whole.get(key), dict) else {}


def _is_count(value: object) -> bool:
    return isinstance(value, int) and 0 <= value < 10**9
