"""Odd behaviour of the reference that we keep. Each case runs on both, and states the answer."""

import json

import pytest
from support.comparing import REFUSED, added, agreed, both, letters, numbered

from streamtok.models.base import BYTE_TOKENS

LOWERCASE = {"type": "Lowercase"}


def bpe(*tokens, merges=(), **options):
    vocab = numbered(*tokens)
    return both({"model": {"type": "BPE", "vocab": vocab, "merges": list(merges), **options}})


def unigram(*entries, **options):
    return both({"model": {"type": "Unigram", "vocab": list(entries), "unk_id": 0, **options}})


def template(single, pair):
    def item(name, type_id):
        return {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": type_id}}

    return {
        "type": "TemplateProcessing",
        "single": [item(*piece) for piece in single],
        "pair": [item(*piece) for piece in pair],
        "special_tokens": {"s": {"id": "s", "ids": [50], "tokens": ["s"]}},
    }


def cut_to(max_length, stride=0):
    return {"max_length": max_length, "stride": stride, "strategy": "LongestFirst"}


class TestAddedTokens:
    def test_the_stored_id_is_ignored(self):
        tokens = [added("<x>", id=900), added("a", id=901), added("", id=902), added("<y>", id=3)]
        assert agreed(both(letters(added_tokens=tokens)), "<x>a<y>")["ids"] == [12, 1, 13]

    def test_a_match_that_is_turned_down_hides_a_shorter_one(self):
        tokens = [added("ab", single_word=True), added("bc")]
        assert agreed(both(letters(added_tokens=tokens)), "abc")["tokens"] == ["a", "b", "c"]

    def test_swallowed_spaces_are_part_of_the_token(self):
        pair = both(letters(added_tokens=[added("<x>", lstrip=True, rstrip=True)]))
        encoding = agreed(pair, "a <x>  <x>b")
        assert encoding["tokens"] == ["a", " <x>  ", "<x>", "b"]
        assert encoding["offsets"] == [(0, 1), (1, 7), (7, 10), (10, 11)]

    def test_a_token_may_overlap_swallowed_spaces(self):
        pair = both(letters(added_tokens=[added("<x>", rstrip=True), added(" a")]))
        assert agreed(pair, "<x> a")["offsets"] == [(0, 4), (3, 5)]

    def test_special_tokens_in_text_are_not_masked(self):
        pair = both(letters(added_tokens=[added("<x>", special=True)]))
        assert agreed(pair, "<x>")["special_tokens_mask"] == [0]

    def test_a_special_token_that_the_normalizer_changes_is_not_skipped(self):
        tokens = [added("<X>", special=True, normalized=True), added("<y>", special=True)]
        for tokenizer in both(letters(added_tokens=tokens, normalizer=LOWERCASE)):
            assert tokenizer.decode([12, 13]) == tokenizer.id_to_token(12) == "<x>"

    def test_a_token_once_special_stays_so(self):
        for tokenizer in both(letters(added_tokens=[added("<x>", special=True), added("<x>")])):
            assert not tokenizer.get_added_tokens_decoder()[12].special
            assert tokenizer.decode([12, 1]) == "a"

    def test_split_special_tokens_leave_ordinary_ones_whole(self):
        pair = both(letters(added_tokens=[added("ab", special=True), added("cd")]))
        for tokenizer in pair:
            tokenizer.encode_special_tokens = True
        assert agreed(pair, "abcd")["tokens"] == ["a", "b", "cd"]


class TestBpe:
    def test_dropped_characters_shift_offsets_and_join_their_neighbours(self):
        encoding = agreed(bpe("a", "b", "ab", merges=["a b"]), "xaxb")
        assert (encoding["tokens"], encoding["offsets"]) == (["ab"], [(0, 2)])

    def test_a_repeated_merge_keeps_its_last_rank(self):
        pair = bpe(*"abc", "ab", "bc", merges=["a b", "b c", "a b"])
        assert agreed(pair, "abc")["tokens"] == ["a", "bc"]

    def test_a_version_line_among_the_merges_is_skipped(self):
        assert agreed(bpe("a", "aa", merges=["#version: 0.2", "a a"]), "aaa")["ids"] == [1, 0]

    @pytest.mark.parametrize(("ignore_merges", "tokens"), [(True, ["ab"]), (False, ["a", "b"])])
    def test_a_whole_word_needs_ignore_merges(self, ignore_merges, tokens):
        assert agreed(bpe("a", "b", "ab", ignore_merges=ignore_merges), "ab")["tokens"] == tokens

    def test_an_unknown_token_comes_after_the_fallback_bytes_that_follow_it(self):
        pair = bpe("?", "<0x79>", unk_token="?", byte_fallback=True)
        assert agreed(pair, "xy")["tokens"] == ["<0x79>", "?"]

    def test_fallback_bytes_of_a_suffix_run_past_the_text(self):
        pair = bpe(*BYTE_TOKENS, byte_fallback=True, end_of_word_suffix="__")
        assert agreed(pair, "é")["offsets"] == [(0, 1), (0, 1), (2, 3), (3, 4)]

    def test_a_missing_unknown_token_is_an_error_only_when_needed(self):
        pair = bpe("a", unk_token="?")
        assert agreed(pair, "a")["ids"] == [0]
        assert agreed(pair, "b") == REFUSED


class TestUnigram:
    def test_a_tie_keeps_the_longer_last_piece(self):
        pair = unigram(["?", 0], ["a", -1], ["aa", -1.5])
        assert agreed(pair, "aaa")["tokens"] == ["a", "aa"]

    def test_an_unknown_run_is_one_token_spelled_as_its_text(self):
        encoding = agreed(unigram(["?", 0], ["a", -1]), "axy?za")
        assert (encoding["tokens"], encoding["ids"]) == (["a", "xy?z", "a"], [1, 0, 1])

    def test_fallback_bytes_span_the_whole_run(self):
        pair = unigram(["?", 0], ["<0x78>", -1], ["<0x79>", -1], byte_fallback=True)
        assert agreed(pair, "xy")["offsets"] == [(0, 2), (0, 2)]

    def test_a_repeated_piece_has_its_last_id(self):
        pair = unigram(["?", 0], ["a", -1], ["a", -2])
        assert agreed(pair, "a")["ids"] == [2]
        assert [tokenizer.get_vocab_size(False) for tokenizer in pair] == [3, 3]
        assert len({tokenizer.get_vocab_size() for tokenizer in pair}) == 1


class TestAfterTheModel:
    def test_nothing_is_cut_if_special_tokens_alone_exceed_the_length(self):
        processor = template([("s", 0), ("A", 0), ("s", 0)], [("A", 0), ("B", 1)])
        pair = both(letters(post_processor=processor, truncation=cut_to(1)))
        assert agreed(pair, "abc")["ids"] == [50, 1, 2, 3, 50]

    def test_with_no_room_all_goes_into_one_window(self):
        encoding = agreed(both(letters(truncation=cut_to(0))), "abc")
        assert (encoding["ids"], encoding["overflowing"][0]["ids"]) == ([], [1, 2, 3])

    def test_the_odd_token_of_a_tied_pair_goes_to_the_second(self):
        assert agreed(both(letters(truncation=cut_to(3))), "abc", "def")["ids"] == [1, 4, 5]

    def test_the_order_of_a_pair_s_windows(self):
        windows = agreed(both(letters(truncation=cut_to(2))), "ab", "cd")["overflowing"]
        assert ["".join(window["tokens"]) for window in windows] == ["bc", "bd", "ad"]

    def test_a_template_s_type_ids_do_not_reach_overflow_windows(self):
        processor = template([("A", 2)], [("A", 0), ("B", 1)])
        encoding = agreed(both(letters(post_processor=processor, truncation=cut_to(1))), "ab")
        assert (encoding["type_ids"], encoding["overflowing"][0]["type_ids"]) == ([2], [0])

    def test_roberta_without_its_flags_is_bert(self):
        processor = {"type": "RobertaProcessing", "sep": ["s", 50], "cls": ["c", 51]}
        pair = both(letters(post_processor=processor))
        assert agreed(pair, "a", "b")["ids"] == [51, 1, 50, 2, 50]

    def test_a_lone_space_is_trimmed_to_its_end(self):
        processor = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
        offsets = agreed(both(letters(post_processor=processor)), "ĠaĠ")["offsets"]
        assert offsets == [(0, 0), (1, 2), (3, 3)]

    def test_a_fixed_padding_is_rounded_up_too(self):
        for tokenizer in both(letters()):
            tokenizer.enable_padding(length=3, pad_to_multiple_of=4)
            assert tokenizer.encode("a").attention_mask == [1, 0, 0, 0]

    def test_pre_tokenized_words_each_start_at_offset_0(self):
        encoding = agreed(both(letters()), ["ab", "", "c"], is_pretokenized=True)
        assert encoding["offsets"] == [(0, 1), (1, 2), (0, 1)]
        assert encoding["word_ids"] == [0, 0, 2]

    def test_encode_batch_fast_leaves_all_but_ids_blank(self):
        for tokenizer in both(letters()):
            [encoding] = tokenizer.encode_batch_fast([("a", "b")])
            assert (encoding.ids, encoding.tokens, encoding.type_ids) == ([1, 2], ["", ""], [0, 0])
            assert (encoding.offsets, encoding.word_ids) == ([(0, 0)] * 2, [None] * 2)

    def test_unknown_ids_are_dropped_in_decoding(self):
        for tokenizer in both(letters()):
            assert tokenizer.decode([1, 500, 2**32 - 1, 2]) == "a b"
            assert tokenizer.decode_batch([[1, 500, 2**32 - 1, 2], []]) == ["a b", ""]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"merges": []}, "BPE"),
        ({"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}, "WordPiece"),
        ({}, "WordLevel"),
        ({"vocab": [["a", 0.0]]}, "Unigram"),
    ],
)
def test_a_model_with_no_type_is_known_by_its_fields(fields, name):
    ours, theirs = both({"model": {"vocab": {"a": 0}, "unk_token": "a", **fields}})
    assert type(ours.model).__name__ == name
    assert json.loads(ours.to_str()) == json.loads(theirs.to_str())
