"""JQL text to a tree. Knows the grammar only; `matching` gives it meaning."""

import re
from typing import NamedTuple

from .model import Refused

RESERVED_WORDS = """a an abort access add after alias all alter and any are as asc at audit avg before begin between
boolean break by byte catch cf char character check checkpoint collate collation column commit connect continue count
create current date decimal declare decrement default defaults define delete delimiter desc difference distinct divide
do double drop else empty encoding end equals escape exclusive exec execute exists explain false fetch file field first
float for from function go goto grant greater group having identified if immediate in increment index initial inner
inout input insert int integer intersect intersection into is isempty isnull join last left less like limit lock long
max min minus mode modify modulo more multiply next noaudit not notin nowait null number object of on option or order
outer output power previous prior privileges public raise raw remainder rename resource return returns revoke right row
rowid rownum rows select session set share size sqrt start strict string subtract sum synonym table then to trans
transaction trigger true uid union unique update user validate values view when whenever where while with"""
RESERVED = frozenset(RESERVED_WORDS.split())
TOKEN = re.compile(
    r"""\s*(?: (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
             | (?P<sign>!=|!~|<=|>=|&&|\|\||[=<>~(),!&|])
             | (?P<word>cf\[\d+\]|[^\s"'=!<>~(),|&{}*/%+^$\#@?;\[\]\\]+) )""",
    re.VERBOSE | re.DOTALL,
)
ESCAPES = {"t": "\t", "n": "\n", "r": "\r", '"': '"', "'": "'", "\\": "\\", " ": " "}


class Clause(NamedTuple):
    field: str
    operator: str
    values: list  # strings, Functions, and None for EMPTY


class Function(NamedTuple):
    name: str
    arguments: list


def bad(reason):
    return Refused(400, f"Error in the JQL Query: {reason}")


def unescape(match):
    code = match[1]
    if len(code) == 1 and code not in ESCAPES:
        raise bad(f"'\\{code}' is an illegal JQL escape sequence.")
    return ESCAPES.get(code) or chr(int(code[1:], 16))


def tokens(text):
    position, text = 0, text.rstrip()
    while position < len(text):
        match = TOKEN.match(text, position)
        if not match:
            raise bad(f"The character '{text[position:].lstrip()[0]}' is reserved, or starts an unfinished string.")
        kind, position = match.lastgroup, match.end()
        token = match[kind]
        yield kind, re.sub(r"(?s)\\(u[0-9a-fA-F]{4}|.)", unescape, token[1:-1]) if kind == "string" else token


def parse(text):
    """(condition or None, [(field, "asc" | "desc" | None)]). A condition is a Clause or ("and"|"or"|"not", [...])."""
    return Parser(text).query()


class Parser:
    def __init__(self, text):
        self.rest = [("end", "the end of the query"), *reversed(list(tokens(text)))]

    def sees(self, *words):
        kind, token = self.rest[-1]
        return kind == "end" if not words else kind != "string" and token.lower() in words

    def take(self, *words):
        return self.rest.pop()[1].lower() if self.sees(*words) else None

    def expect(self, *words):
        if not self.sees(*words):
            raise bad(f"Expecting {' or '.join(words) or 'OR or AND'} but got '{self.rest[-1][1]}'.")
        return self.take(*words)

    def several(self, read, *separators):
        found = [read()]
        while self.take(*separators):
            found.append(read())
        return found

    def query(self):
        condition, order = None if self.sees() or self.sees("order") else self.either(), []
        if self.take("order"):
            self.expect("by")
            order = self.several(lambda: (self.text(), self.take("asc", "desc")), ",")
        self.expect()
        return condition, order

    def either(self):
        return "or", self.several(lambda: ("and", self.several(self.term, "and", "&&", "&")), "or", "||", "|")

    def term(self):
        if self.take("not", "!"):
            return "not", [self.term()]
        if self.take("("):
            inner = self.either()
            self.expect(")")
            return inner
        field = self.text()
        operator = self.expect("=", "!=", "<", "<=", ">", ">=", "~", "!~", "in", "not", "is")
        if operator == "is":
            operator = "is not" if self.take("not") else "is"
            self.expect("empty", "null")
            return Clause(field, operator, [None])
        if operator == "not":
            operator = f"not {self.expect('in')}"
        if operator.endswith("in") and self.take("("):
            values = self.several(self.value, ",")
            self.expect(")")
            return Clause(field, operator, values)
        value = self.value()
        if operator.endswith("in") and not isinstance(value, Function):
            raise bad(f"Operator '{operator}' does not support the non-list value '{value}' for field '{field}'.")
        return Clause(field, operator, [value])

    def value(self):
        if self.take("empty", "null"):
            return None
        text = self.text()
        if not self.take("("):
            return text
        arguments = [] if self.sees(")") else self.several(self.text, ",")
        self.expect(")")
        return Function(text.lower(), arguments)

    def text(self):
        kind, token = self.rest.pop()
        if kind not in ("word", "string"):
            raise bad(f"Expecting a field name or a value but got '{token}'.")
        if kind == "word" and token.lower() in RESERVED:
            raise bad(
                f"'{token}' is a reserved JQL word. You must surround it in quotation marks to use it in a query."
            )
        return token
