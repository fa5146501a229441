"""Three ways to find a pattern's matches: the reference, the backtracker and the automaton."""

from bisect import bisect_right

import tokenizers

from streamtok.text.pattern import Pattern, Regex

MARK = "§"


def marked(text, spans):
    """Put a mark in place of each span, which shows empty matches too."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MARK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def by_reference(source, text):
    return tokenizers.decoders.Replace(tokenizers.Regex(source), MARK).decode([text])


def by_backtracker(source, text):
    return marked(text, Pattern.of(Regex(source)).find(text))


def by_automaton(automaton, text):
    edges, moves, accept = automaton.edges.tolist(), automaton.next, automaton.accept
    classes = [automaton.classes[bisect_right(edges, ord(char)) - 1] for char in text] + [-1]

    def attempt(start):
        state, end = automaton.start[classes[start - 1]], None
        for at in range(start, len(classes)):
            if accept[state, classes[at]]:
                end = at
            if not (state := moves[state, classes[at]]):
                return end

    spans = []
    at = 0
    while text and at <= len(text):
        end = attempt(at)
        if end is None or (end == at and spans and spans[-1][1] == at):
            at += 1
        else:
            spans.append((at, end))
            at = end
    return marked(text, spans)
