"""The keys under which steps keep journal entries and processes, wherever in `engine` they are.

A key is a literal or an f-string, with `{}` for each value. A function that hands a parameter on
as part of a key is followed to its callers, so that each part is listed by itself. Only the words
are held here. How the parts are joined is held by the upgrade tests.
"""

import ast
import importlib
import re
from functools import cache
from pathlib import Path

import engine
from tests.released.declared import keys_of

# What takes a key as its first argument. An agent's process is keyed by the name of its stage.
_TAKERS = {
    "journal": re.compile(r"(.*\.)?once"),
    "process": re.compile(r".*(processes|shell|Shell\(.*\))\.run|.*\.run_once|\w*Stage|Question"),
}


def step_keys():
    for kind, taker in _TAKERS.items():
        for module, function, call in _calls():
            if call.args and taker.fullmatch(ast.unparse(call.func)):
                texts = _texts(call.args[0], module, function, frozenset())
                for key in (it.strip("{}") for it in texts if re.search("[a-z]", it)):
                    yield f"{kind} {key}"
                    if kind == "journal":
                        yield from (f"journal {key} {it}" for it in _stored_keys(module, call))


def _stored_keys(module, call):
    """Of the type that `once` is told to store, unless its caller's caller chooses that."""
    try:
        stored = eval(ast.unparse(call.args[1]), vars(importlib.import_module(module)))
    except NameError:
        return ()
    return keys_of(stored)


def _texts(node, module, function, followed):
    match node:
        case ast.Constant(str(text)) if text:
            yield text
        case ast.JoinedStr(parts):
            yield "".join(it.value if isinstance(it, ast.Constant) else "{}" for it in parts)
            for part in parts:
                if isinstance(part, ast.FormattedValue):
                    yield from _texts(part.value, module, function, followed)
        case ast.Call(ast.Attribute(ast.Constant(str(joint)), "join"), [ast.List(parts)]):
            yield joint.join(it.value if isinstance(it, ast.Constant) else "{}" for it in parts)
        case ast.IfExp(_, first, second):
            for choice in (first, second):
                yield from _texts(choice, module, function, followed)
        case ast.Attribute(ast.Name(), field) if (module, field) not in followed:
            for caller_module, caller, call in _calls():  # A record's, as `replace` sets it.
                if caller_module == module and ast.unparse(call.func) == "replace":
                    for given in (it.value for it in call.keywords if it.arg == field):
                        yield from _texts(given, module, caller, followed | {(module, field)})
        case ast.Name(name) if (function, name) not in followed:
            for source in _sources(name, module, function):
                yield from _texts(*source, followed | {(function, name)})


def _sources(name, module, function):
    """The expressions that a name is assigned, or is passed by its function's callers."""
    for node in (*_trees()[module].body, *(ast.walk(function) if function else ())):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                assigned = dict(zip(map(ast.unparse, targets), values, strict=False))
            case ast.Assign([target], value):
                assigned = {ast.unparse(target): value}
            case _:
                assigned = {}
        if name in assigned:
            yield assigned[name], module, function
    if function is None:
        return
    positional = [it.arg for it in function.args.args if it.arg != "self"]
    for caller_module, caller, call in _calls_of(function.name, module):
        named = {it.arg: it.value for it in call.keywords}
        if given := (dict(zip(positional, call.args, strict=False)) | named).get(name):
            yield given, caller_module, caller


@cache
def _calls_of(name, module):
    def reaches_it(callee, caller):
        if isinstance(callee, ast.Attribute):
            return caller == module and callee.attr == name
        if isinstance(callee, ast.Name) and callee.id == name:
            found = getattr(importlib.import_module(caller), name, None)
            return caller == module or getattr(found, "__module__", None) == module
        return False

    return [found for found in _calls() if reaches_it(found[2].func, found[0])]


@cache
def _calls():
    """Each with its module, and the outermost function that it is in."""

    def walk(node, module, function):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            function = function or node
        if isinstance(node, ast.Call):
            yield module, function, node
        for child in ast.iter_child_nodes(node):
            yield from walk(child, module, function)

    return [found for module, tree in _trees().items() for found in walk(tree, module, None)]


@cache
def _trees():
    top = Path(engine.__file__).parent
    return {
        ".".join(path.relative_to(top.parent).with_suffix("").parts): ast.parse(path.read_bytes())
        for path in top.rglob("*.py")
    }
