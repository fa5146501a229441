import pickle

import pytest
from support.comparing import LIBRARIES, columns

import streamtok

both_libraries = pytest.mark.parametrize("library", LIBRARIES, ids=lambda lib: lib.__name__)


def words(library, text="é ﬁx  中文"):
    pieces = library.PreTokenizedString(text)
    pieces.split(lambda _, piece: piece.split(" ", "removed"))
    pieces.normalize(lambda piece: piece.nfkd())
    return pieces


def tokenize(library, pieces, ranges):
    pieces.tokenize(lambda word: [library.Token(7, word, span) for span in ranges(word)])
    return pieces


def each_byte(word):
    return [(n, n + 1) for n in range(len(word.encode()))]


@pytest.mark.parametrize("unit", ["char", "byte"])
@pytest.mark.parametrize("referential", ["original", "normalized"])
def test_get_splits(referential, unit):
    ours, theirs = (words(library).get_splits(referential, unit) for library in LIBRARIES)
    assert ours == theirs


@pytest.mark.parametrize(
    "ranges",
    [each_byte, lambda word: [(0, 0), (1, 1), (0, 4), (2, 1), (3, 14), (3, 30), (20, 21)]],
    ids=["parts of characters", "empty, reversed and overrunning"],
)
@pytest.mark.parametrize("options", [{}, {"type_id": 3, "word_idx": 5}])
def test_to_encoding(ranges, options):
    ours, theirs = (tokenize(lib, words(lib), ranges).to_encoding(**options) for lib in LIBRARIES)
    assert columns(ours) == columns(theirs)


@both_libraries
def test_a_token_with_part_of_a_character_spans_all_of_it(library):
    pieces = tokenize(library, library.PreTokenizedString("aé"), each_byte)
    assert pieces.to_encoding().offsets == [(0, 1), (1, 2), (1, 2)]


@both_libraries
def test_pieces_with_tokens_are_left_alone(library):
    pieces = tokenize(library, library.PreTokenizedString("a"), each_byte)
    pieces.split(lambda _, piece: [])
    pieces.normalize(lambda piece: piece.uppercase())
    pieces.tokenize(lambda word: [])
    [(word, span, [token])] = pieces.get_splits()
    assert (word, span, token.as_tuple()) == ("a", (0, 1), (7, "a", (0, 1)))


@both_libraries
def test_split_numbers_the_pieces(library):
    pieces = words(library, "a b c")
    pieces.split(lambda index, piece: [piece] * index)
    assert [word for word, _, _ in pieces.get_splits()] == ["b", "c", "c"]


@both_libraries
def test_a_piece_that_is_returned_twice_becomes_two(library):
    pieces = library.PreTokenizedString("a")
    pieces.split(lambda _, piece: [piece, piece])
    pieces.normalize(lambda piece: piece.append("!"))
    assert [word for word, _, _ in pieces.get_splits()] == ["a!", "a!"]


@both_libraries
@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda lib: words(lib).split(1), TypeError),
        (lambda lib: words(lib).normalize(1), TypeError),
        (lambda lib: words(lib).tokenize(1), TypeError),
        (lambda lib: words(lib).split(lambda _, piece: ["a"]), Exception),
        (lambda lib: words(lib).tokenize(lambda word: None), Exception),
        (lambda lib: words(lib).get_splits("raw"), ValueError),
        (lambda lib: words(lib).get_splits(offset_type="word"), ValueError),
        (lambda lib: words(lib).to_encoding(), Exception),
        (lambda lib: lib.Token(-1, "a", (0, 1)), OverflowError),
        (lambda lib: lib.Token(1, 2, (0, 1)), TypeError),
        (lambda lib: lib.Token(1, "a", (0, 1, 2)), ValueError),
        (lambda lib: setattr(lib.Token(1, "a", (0, 1)), "id", 2), AttributeError),
    ],
)
def test_wrong_arguments(library, call, error):
    with pytest.raises(error):
        call(library)


def test_pickling():
    pieces = tokenize(streamtok, words(streamtok), each_byte)
    assert pickle.loads(pickle.dumps(pieces)).get_splits() == pieces.get_splits()
