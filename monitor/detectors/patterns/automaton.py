"""Thompson's construction. All states advance together, so an atom costs the same however long the session is."""

from functools import lru_cache

from stallwatch.monitor.detectors.patterns.syntax import Alternatives, Anchor, Chain, Node, Repeat, Symbol, parse
from stallwatch.monitor.errors import UserError
from stallwatch.monitor.steps.atoms import Atom

MOST_STATES = 2000
_MATCHED = 0

Span = tuple[int, int]
"""The first and the last step."""
_Threads = dict[int, int]
"""For each state that is reached, the step at which its attempt began; the earliest first."""


class Pattern:
    """A user's pattern, compiled to a nondeterministic automaton whose states are numbers.

    >>> steps = [Atom(number, kind) for number, kind in enumerate("edit test edit read edit submit".split(), 1)]
    >>> Pattern("(edit !test*){2} submit").spans(steps)
    [(3, 6)]
    """

    def __init__(self, text: str) -> None:
        tree, self.within = parse(text)
        self.needs: list[frozenset[Symbol] | Anchor | None] = [None]
        """For each state, what it takes to leave it: one of some symbols, an anchor, or nothing."""
        self.leads_to: list[list[int]] = [[]]
        self.start = self._build(tree, _MATCHED)
        if _MATCHED in self.reach({self.start: 0}, "^$"):
            raise UserError("The pattern is wrong: it matches without any step; use + or a count in place of * or ?.")

    def spans(self, atoms: list[Atom]) -> list[Span]:
        """The matches in a whole session."""
        search = Search(self)
        spans = [search.feed(atom) for atom in atoms]
        spans.append(search.end())
        return [span for span in spans if span]

    def reach(self, threads: _Threads, anchors: str = "") -> _Threads:
        """Where the threads can get without another atom, given the anchors that hold here."""
        reached: _Threads = {}
        for origin, began in threads.items():
            pending = [origin]
            while pending:
                state = pending.pop()
                if state in reached:
                    continue
                reached[state] = began
                needs = self.needs[state]
                if needs is None or (isinstance(needs, str) and needs in anchors):
                    pending += self.leads_to[state]
        return reached

    def _build(self, node: Node, then: int) -> int:
        """The state from which `node` is matched, with `then` after it."""
        match node:
            case Chain():
                for part in reversed(node.parts):
                    then = self._build(part, then)
                return then
            case Alternatives():
                return self._add(None, *(self._build(option, then) for option in node.options))
            case Repeat():
                return self._repeat(node, then)
            case _:
                return self._add(node, then)

    def _repeat(self, node: Repeat, then: int) -> int:
        if node.most is None:
            state = self._add(None, then)
            self.leads_to[state].append(self._build(node.part, state))
        else:
            state = then
            for _ in range(node.most - node.least):
                state = self._add(None, then, self._build(node.part, state))
        for _ in range(node.least):
            state = self._build(node.part, state)
        return state

    def _add(self, needs: frozenset[Symbol] | Anchor | None, *leads_to: int) -> int:
        if len(self.needs) == MOST_STATES:
            raise UserError("The pattern is too large with its counts written out; use * or + in place of a big count.")
        self.needs.append(needs)
        self.leads_to.append(list(leads_to))
        return len(self.needs) - 1


class Search:
    """The search for one pattern in one session.

    A match is reported as soon as it is complete, and the next can begin only after it.
    """

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._threads: _Threads = {}
        self._step = 0

    def feed(self, atom: Atom) -> Span | None:
        """Takes the next atom, and returns the match that it completes, if any."""
        pattern = self._pattern
        if pattern.within and atom.step > pattern.within:
            self._threads = {}
            return None
        symbol = Symbol(atom.kind, atom.failed, atom.repeated)
        anchors = "" if self._step else "^"
        self._threads.setdefault(pattern.start, atom.step)  # a match may begin at any atom
        advanced: _Threads = {}
        for state, began in pattern.reach(self._threads, anchors).items():
            needs = pattern.needs[state]
            if isinstance(needs, frozenset) and symbol in needs:
                advanced.setdefault(pattern.leads_to[state][0], began)
        self._threads = advanced
        self._step = atom.step
        return self._take_match("")

    def end(self) -> Span | None:
        """The session has ended. It may be fed again, should it go on."""
        return self._take_match("$")

    def _take_match(self, anchors: str) -> Span | None:
        began = self._pattern.reach(self._threads, anchors).get(_MATCHED)
        if began is None:
            return None
        self._threads = {}
        return began, self._step


@lru_cache(maxsize=256)
def compiled(text: str) -> Pattern:
    """Sessions share a pattern, and each has only its own `Search`."""
    return Pattern(text)
