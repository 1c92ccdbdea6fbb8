"""NCCL's datatypes and reductions, as C++ types."""

from engine.fastpath.read import syntax
from engine.fastpath.read.syntax import part, parts, text
from engine.fastpath.read.values import Event, Expr, origin
from engine.fastpath.refusal import NoRuleError

_TYPES = {
    "ncclInt8 ncclChar": "int8_t",
    "ncclUint8": "uint8_t",
    "ncclInt32 ncclInt": "int",
    "ncclUint32": "uint32_t",
    "ncclInt64": "int64_t",
    "ncclUint64": "uint64_t",
    "ncclFloat16 ncclHalf": "__half",
    "ncclFloat32 ncclFloat": "float",
    "ncclFloat64 ncclDouble": "double",
    "ncclBfloat16": "__nv_bfloat16",
}
_TYPE_OF = {name: own for names, own in _TYPES.items() for name in names.split()}
_BYTES = ("ncclFloat8e4m3", "ncclFloat8e5m2")  # they can be moved, but not reduced

# The functor's name, and what it returns.
_OPERATIONS = {
    "ncclSum": ("Sum", "a + b"),
    "ncclProd": ("Product", "a * b"),
    "ncclMax": ("Maximum", "a < b ? b : a"),
    "ncclMin": ("Minimum", "b < a ? b : a"),
    "ncclAvg": ("Average", "a + b"),
}


def element_type(visits: list[Event]) -> str:
    """For one call in the source, each time that it is reached."""
    given = [each["type"] for each in visits]
    found = [_element(each, bool(visits[0]["op"])) for each in given if each]
    if len(set(found)) == 1:
        return found[0]
    for name in visits[0].where.frame.types:
        if [each.where.frame.types.get(name) for each in visits] == found:
            return name
    raise NoRuleError(f"`{given[0]}` is not the same datatype in every call", visits[0].line)


def _element(given: Expr, is_reduced: bool) -> str:
    value = origin(given)
    name = str(value) if str(value) in (*_TYPE_OF, *_BYTES) else _from_trait(value)
    if name in _BYTES and not is_reduced:
        return "uint8_t"
    if name not in _TYPE_OF:
        raise NoRuleError(f"`{given}` is not a datatype that the rules know", given.line)
    return _TYPE_OF[name]


def _from_trait(use: Expr) -> str | None:
    """`Datatype<T>::value` or `datatype<T>()`, from the specialisation for this T."""
    trait = next((e for e in syntax.descendants(use.node) if e.type.startswith("template_")), None)
    given = [text(each) for each in syntax.template_arguments(trait)]
    if len(given) != 1:
        return None
    wanted = f"{syntax.last_name(trait)}<{use.frame.types.get(given[0], given[0])}>"
    for node in syntax.descendants(use.frame.unit.root):
        if node.type == "template_declaration" and not parts(part(node, "parameters")):
            named = syntax.names_in(node) & _TYPE_OF.keys()
            if len(named) == 1 and any(text(each) == wanted for each in syntax.descendants(node)):
                return named.pop()
    return None


def operation(visits: list[Event]) -> tuple[str, str]:
    given = [value for each in visits if (value := each["op"])]
    names = {str(origin(each)) for each in given}
    if len(names) != 1 or (name := names.pop()) not in _OPERATIONS:
        raise NoRuleError(f"`{given[0]}` is not one fixed, built-in reduction", visits[0].line)
    return _OPERATIONS[name]
