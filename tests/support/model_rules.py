"""What the Messages API rejects, as its SDK and documentation describe it."""

MODELS = (
    "claude-sonnet-5-6",
    "claude-sonnet-5-5",
    "claude-opus-5-6",
    "claude-opus-5-5",
    "claude-fable-5-2",
    "claude-haiku-5-5",
)
_FIELDS = {
    *("model", "max_tokens", "messages", "system", "stream", "output_config", "metadata"),
    *("thinking", "tools", "tool_choice", "stop_sequences", "service_tier", "cache_control"),
}
_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "minItems", "enum"),
    *("const", "anyOf", "allOf", "$ref", "$defs", "title", "description", "format"),
}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def all_blocks(body):
    contents = body.get("system", []), *(turn["content"] for turn in body.get("messages", []))
    return [block for content in contents for block in blocks_of(content)]


def mistakes_in(body):
    yield from _extra(body, _FIELDS)
    messages, limit = body.get("messages"), body.get("max_tokens")
    if not messages or messages[-1]["role"] != "user":
        yield "messages: the last turn must be the user's; prefill is not supported"
    if not isinstance(limit, int) or not 1 <= limit <= 128_000:
        yield "max_tokens: must be from 1 to 128000"
    elif limit > 21_333 and not body.get("stream"):
        yield "max_tokens: a reply this long must be streamed"
    if body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice: a tool cannot be forced"
    if body.get("thinking", {}).get("type", "adaptive") != "adaptive":
        yield "thinking: only adaptive is supported"
    yield from _mistakes_in_blocks(all_blocks(body))
    output = body.get("output_config", {})
    yield from _extra(output, {"effort", "format"})
    if output.get("effort", "low") not in ("low", "medium", "high", "xhigh", "max"):
        yield "output_config.effort: not a level of effort"
    if "format" in output:
        yield from _mistakes_in_schema(output["format"]["schema"])


def _extra(table, allowed):
    return (f"{key}: extra inputs are not permitted" for key in table if key not in allowed)


def _mistakes_in_blocks(blocks):
    if sum("cache_control" in block for block in blocks) > 4:
        yield "cache_control: at most 4 blocks may have it"
    for block in blocks:
        yield from _extra(block, {"type", "text", "cache_control"})
        if not block.get("text", "").strip():
            yield "text blocks must not be empty"


def _mistakes_in_schema(schema):
    yield from (f"schema: {key} is not supported" for key in schema if key not in _KEYWORDS)
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "schema: additionalProperties must be false"
    if schema.get("minItems", 0) > 1:
        yield "schema: minItems above 1 is not supported"
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    items = [schema["items"]] if "items" in schema else []
    for inner in (*named, *items, *schema.get("anyOf", []), *schema.get("allOf", [])):
        yield from _mistakes_in_schema(inner)
