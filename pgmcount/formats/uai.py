"""The format of the UAI competitions. Variables and states have no names, so they are named by their numbers."""

from __future__ import annotations

import re

from pgmcount.errors import PgmcountError, Source, warn
from pgmcount.families.scope import Numbered
from pgmcount.formats.builder import Builder, unsupported
from pgmcount.formats.tokens import Scanner, numbers
from pgmcount.network import Network


def recognises(start: str) -> bool:
    return bool(re.match(r"(BAYES|MARKOV)\s", start, re.IGNORECASE))


def parse(source: Source, structure_only: bool) -> Network:
    scanner, builder = Scanner(source, r"#[^\n]*", "#"), Builder(source, structure_only)

    def whole(what: str) -> int:
        return int(scanner.need(r"[0-9]{1,9}(?!\S)", what)[0])

    place = scanner.place
    if scanner.need(r"(?i:(BAYES|MARKOV))\b", "BAYES")[1].upper() == "MARKOV":
        raise unsupported("this is a Markov network", place)
    for n in range(whole("the number of variables")):
        place = scanner.place
        builder.declare(str(n), Numbered(whole("a variable's number of states")), place)
    drafts = []
    for _ in range(whole("the number of tables")):
        place = scanner.place
        scope = [str(whole("a variable's number")) for _ in range(whole("the size of a scope"))]
        if not scope:
            raise PgmcountError("this scope has no variable", place, "List the parents, and then the node.")
        drafts.append(builder.connect(scope[-1], scope[:-1], place))
    with builder.values():
        for draft in drafts:
            place, size = scanner.place, whole("the size of a table")
            text = scanner.need(rf"(?:\S++\s*+){{{size}}}", f"{size:,} numbers")[0]
            draft.set_flat(numbers(text, place, ""), place)
        if not scanner.done:
            warn("what follows the last table is not read", scanner.place)
    if comment := re.search(r"[0-9] +# ", source.text):  # it names each scope in a comment
        builder.suspect_order(source.place(comment.end() - 2))
    return builder.network()
