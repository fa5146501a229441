"""The decontaminator as a map function, alone and in a pipeline."""

import json
import pickle
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import chats
from support.engines import packed, seeds
from support.jobs import BOS, EOS, byte_reference, byte_tokenizer
from support.overlaps import (
    OTHER,
    QUESTION,
    joined,
    masked_text,
    plain_overlaps,
    step_for,
    write_benchmark,
)

import streamtok
from streamtok import Pipeline
from streamtok.errors import InputError
from streamtok.pipeline.decontaminate.index import kernel_index
from streamtok.pipeline.decontaminate.runs import PythonRunIndex

SPAN = QUESTION[:-1]  # an overlap ends with a word
TEXT = f"Früh 雨 quiz: {QUESTION} Nobody knew."
SPELLINGS = [
    *(["tide", "Tide", "TIDE", "ti\xadde"], ["naïve", "NAIVE", "nai\u0308ve"], ["ﬁn", "fin"]),
    *(["Straße", "STRASSE"], ["12", "１２"], ["οδός", "ΟΔΟΣ"], ["雨"], ["の"], ["ก"], ["물"]),
]
GAPS = [" ", " ", "\r\n", ", ", " — ", "\t", "_", "🧭", "\xa0", ""]


def kept(step, *texts):
    return step({"text": [*texts]})["text"]


def spelled(rng, words):
    return "".join(rng.choice(word) + rng.choice(GAPS) for word in words)


@pytest.mark.filterwarnings("ignore:.*(too short|has no words)")
def test_random_texts_give_what_a_plain_version_gives(tmp_path):
    encoder, dropped = streamtok.encoder(byte_tokenizer()), 0
    for seed in seeds(40):
        rng = random.Random(seed)
        length = rng.choice([1, 2, 3, 6, 8])
        sources = [rng.choices(SPELLINGS, k=rng.randint(1, 14)) for _ in range(4)]
        items, texts = [spelled(rng, words) for words in sources], [None, ""]
        for source in rng.choices(sources, k=10):
            before, after = (rng.choices(SPELLINGS, k=rng.choice([0, 0, 4])) for _ in range(2))
            texts.append(spelled(rng, before + source[rng.choice([0, 0, 2]) :] + after))
        covered = [plain_overlaps(text, items, length)[0] for text in texts]
        clean = [text for text, own in zip(texts, covered, strict=True) if not own]
        assert kept(step_for(tmp_path, items, words=length), *texts) == clean, seed
        dropped += len(texts) - len(clean)

        masking = step_for(tmp_path, items, words=length, on_overlap="mask")
        labels = Pipeline(encoder, masking)({"text": texts})["labels"]
        assert labels[0] is None
        for text, own, found in zip(texts[1:], covered[1:], labels[1:], strict=True):
            tokens = byte_reference().encode(text)
            pairs = zip(tokens.ids, tokens.offsets, strict=True)
            assert found == [-100 if own & {*range(*span)} else id for id, span in pairs], seed
    assert dropped > 100


def test_the_kernel_finds_what_the_python_index_finds():
    hits = 0
    for seed in seeds(30):
        rng = random.Random(seed)
        rare = (chr(rng.randrange(*rng.choice([(0, 0x3400), (0xF900, 0x20100)]))) for _ in "abcd")
        alphabet = [*rare, *rng.sample("aB \u0301ﷺ㌔ｶﾞ雨のｰ①½ǅİ\u200b\0", 6)]
        items = ["".join(rng.choices(alphabet, k=rng.randint(0, 30))) for _ in range(20)]
        texts = [
            a[rng.randint(0, 3) :] + b[: rng.randint(0, 9)]
            for a, b in zip(items, items[::-1], strict=True)
        ]
        searched, words = packed([*texts, None, " ".join(texts * 2)]), rng.randint(1, 8)
        known, found = packed(items), []
        for make in (kernel_index, PythonRunIndex):
            index = make([(known.data, known.starts)], words, min(words, 3))
            spans, matches = index.search(searched.data, searched.starts)
            pairs = sorted(matches.reshape(-1, 4)[:, :2].tolist())
            found.append((index.item_halves().tolist(), spans.tolist(), pairs))
        assert found[0] == found[1], seed
        hits += len(pairs)
    assert hits > 300


@pytest.mark.parametrize("make", [kernel_index, PythonRunIndex])
def test_a_run_counts_for_a_hundred_items_of_each_benchmark(make):
    items, row = (
        packed([f"answer this question {n} now" for n in range(120)]),
        packed(["Answer this question: 110"]),
    )
    matches = make([(items.data, items.starts)] * 2, 3, 3).search(row.data, row.starts)[1]
    assert sorted(matches[1::4]) == [*range(100), 110, *range(120, 220), 230]


def test_an_overlap_is_thirteen_words_in_any_case_punctuation_and_wrapping(tmp_path):
    words = QUESTION.split()
    twelve, thirteen = (" ".join(["So", *words[2 : 2 + n], "then"]) for n in (12, 13))
    disguised = "**" + ";\r\n  ".join(words).upper()
    assert kept(step_for(tmp_path), twelve, thirteen, disguised, OTHER) == [twelve, OTHER]


@pytest.mark.parametrize(
    ("item", "needed"),
    [
        ("渡轮每天早上六点从码头出发四十分钟后到达小岛", 13),
        ("わたしはまいあさろくしにみなとからふねにのつてしまへわたります", 26),
        ("กขคงจฉชซญฎฏฐฑฒณดตถทธนบปผฝพฟภมย", 26),
    ],
)
def test_without_spaces_an_ideograph_is_a_word_and_a_letter_half_of_one(tmp_path, item, needed):
    short, wrapped = item[1:needed], f"{item[1:5]}\n{item[5:8]}、{item[8 : needed + 1]}"
    assert kept(step_for(tmp_path, [item]), short, wrapped) == [short]


def test_a_short_item_is_found_whole_and_a_tiny_one_is_warned_of(tmp_path):
    with pytest.warns(UserWarning) as told:
        step = step_for(tmp_path, ["Who wrote the last chapter?", "Why not?", "?!", None])
    assert "under 5 words: 1 of the 4 items" in str(told[0].message)
    assert "no words in 2 of its 4 items" in str(told[1].message)
    clean = ["Guess who wrote the last one.", "But why not go?", "", "?!"]
    assert kept(step, "Guess who wrote the last chapter.", "WHY NOT", *clean) == clean


def test_any_input_is_a_benchmark_and_each_needs_one_of_the_columns(tmp_path):
    items = [f"this is the item of number {n} here" for n in range(6)]
    (tmp_path / "suite").mkdir()
    write_benchmark(tmp_path / "suite/test.jsonl", items[:1], "question")
    write_benchmark(tmp_path / "suite/train.jsonl", items[1:2], "question")
    pq.write_table(pa.table({"choices": [[items[2][:16], items[2][17:]]]}), tmp_path / "b.parquet")
    (tmp_path / "c.csv").write_text(f"id,question\n1,{items[3]}\n")
    (tmp_path / "d.txt").write_text(f"{items[4]}\n")
    paths = [tmp_path / name for name in ("suite", "b.parquet", "c.csv", "d.txt")]
    assert kept(streamtok.decontaminator(paths, ["question", "choices"]), *items) == items[5:]


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([QUESTION], {"column": "question"}, r"test.jsonl.*'question'.*--decontaminate-column"),
        ([QUESTION], {"column": ["text", "answr"]}, "no benchmark has the column 'answr'"),
        (["", "..."], {}, "has no words in 'text'"),
        ([QUESTION], {"words": 0}, "from 1 to 1,000"),
        ([QUESTION], {"on_overlap": "hide"}, "'drop' or 'mask'"),
    ],
)
def test_a_benchmark_that_would_find_nothing_is_refused(tmp_path, items, options, message):
    with pytest.raises(InputError, match=message):
        step_for(tmp_path, items, **options)


def test_the_pickle_holds_the_benchmark(tmp_path):
    first, again, other = (
        pickle.dumps(step_for(tmp_path, [i])) for i in (QUESTION, QUESTION, OTHER)
    )
    assert first == again != other
    assert kept(pickle.loads(first), TEXT, OTHER) == [OTHER]


def test_datasets_map_drops_whole_rows_and_a_dataset_is_a_benchmark():
    datasets = pytest.importorskip("datasets")
    step = streamtok.decontaminator(datasets.Dataset.from_dict({"q": [QUESTION]}), column="q")
    rows = datasets.Dataset.from_dict({"text": [TEXT, OTHER, TEXT], "id": [1, 2, 3]})
    assert rows.map(step, batched=True, batch_size=2)[:] == {"text": [OTHER], "id": [2]}


def test_dropping_searches_all_that_is_encoded(tmp_path):
    step, halves = step_for(tmp_path), (QUESTION[:43], QUESTION[44:])
    rows = pa.table({"prompt": ["a", halves[0], "b"], "reply": [TEXT, halves[1], OTHER]})
    encoder = streamtok.encoder(byte_tokenizer(), "prompt", completion_column="reply", eos=EOS)
    for pipe in (Pipeline(step, encoder), Pipeline(encoder, step)):
        assert pipe(rows)["prompt"].to_pylist() == ["b"]
    with pytest.raises(InputError, match=r"no column 'text'.*text_column"):
        step(rows)
    assert step_for(tmp_path, text_column="reply")(rows)["prompt"].to_pylist() == [halves[0], "b"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bos": BOS, "eos": EOS},
        {"fields": "input_ids"},
        {"offset_unit": "byte"},
        {"fields": "input_ids,labels"},
    ],
)
def test_masking_covers_the_span_alone_on_either_side_of_the_encoder(tmp_path, options):
    step, encoder = (
        step_for(tmp_path, on_overlap="mask"),
        streamtok.encoder(byte_tokenizer(), **options),
    )
    texts = {"text": [TEXT, SPAN, OTHER, f"{SPAN} or so, {SPAN}"]}
    for pipe in (Pipeline(encoder, step), Pipeline(step, encoder)):
        rows = pipe(texts)
        assert rows["input_ids"] == encoder(texts)["input_ids"]
        pairs = zip(rows["input_ids"], rows["labels"], strict=True)
        assert [masked_text(byte_reference(), *pair) for pair in pairs] == [
            SPAN,
            SPAN,
            "",
            SPAN * 2,
        ]


def test_masking_alone_goes_by_the_offsets(tmp_path):
    step, table = step_for(tmp_path, on_overlap="mask"), pa.table({"text": [TEXT]})
    (row,) = step(streamtok.encoder(byte_tokenizer())(table)).to_pylist()
    assert masked_text(byte_reference(), row["input_ids"], row["labels"]) == SPAN
    with pytest.raises(InputError, match="needs the columns input_ids and offset_mapping"):
        step(table)
    with pytest.raises(InputError, match="do not count the characters"):
        step(streamtok.encoder(byte_tokenizer(), offset_unit="byte")(table))


def test_masking_follows_truncation_padding_and_overflow(tmp_path):
    fields = "input_ids,attention_mask,overflow_to_sample_mapping"
    options = {"max_length": 50, "truncation": True, "padding": "max_length", "pad_token": EOS}
    encoder = streamtok.encoder(byte_tokenizer(), fields=fields, padding_side="left", **options)
    rows = Pipeline(encoder, step_for(tmp_path, on_overlap="mask"))({"text": [OTHER, TEXT]})
    ids, labels = (joined(rows[name]) for name in ("input_ids", "labels"))
    assert masked_text(byte_reference(), ids, labels).replace(EOS, "") == SPAN
    assert byte_reference().token_to_id(EOS) not in labels


def test_masking_adds_to_the_mask_of_a_prompt_and_serves_pairs(tmp_path):
    step = step_for(tmp_path, on_overlap="mask")
    rows = {"a": ["Ça: ", f"Ça: {QUESTION[:44]}"], "b": [TEXT, f"{QUESTION[44:]} Yes."]}
    for options, start in (
        ({"completion_column": "b", "eos": EOS}, "Ça: "),
        ({"pair_column": "b"}, ""),
    ):
        made = Pipeline(streamtok.encoder(byte_tokenizer(), "a", **options), step)(rows)
        for pair in zip(made["input_ids"], made["labels"], strict=True):
            assert masked_text(byte_reference(), *pair) == start + SPAN


def turns(*contents):
    roles = ["user", "assistant"] * len(contents)
    return [{"role": role, "content": text} for role, text in zip(roles, contents, strict=False)]


def test_chats_are_dropped_and_masked_by_their_messages(tmp_path):
    encoder = streamtok.chat_encoder(chats.model_folder(tmp_path / "model"))
    call = {"function": {"name": "ask", "arguments": {"q": QUESTION.replace(" and ", "\nand ")}}}
    calling = [*turns("Hi"), {"role": "assistant", "content": "", "tool_calls": [call]}]
    rows = [turns("Hi", OTHER), turns("Hi", TEXT), turns(QUESTION[:43], QUESTION[44:]), calling]
    learned = ["Früh 雨 quiz: ? Nobody knew.", "?", '{"name": "ask", "arguments": {"q": "?"}}']
    for form in (rows, [*map(json.dumps, rows)]):
        plain = encoder({"messages": form})["input_ids"]
        assert Pipeline(step_for(tmp_path), encoder)({"messages": form})["input_ids"] == plain[:1]
        made = Pipeline(step_for(tmp_path, on_overlap="mask"), encoder)({"messages": form})
        assert made["input_ids"] == plain
        for labels, text in zip(made["labels"], [OTHER, *learned], strict=True):
            assert chats.byte_tokenizer().decode([id for id in labels if id != -100]) == text


def test_a_place_where_overlaps_would_be_missed_is_refused(tmp_path):
    encoder, step = (
        streamtok.encoder(byte_tokenizer(), eos=EOS),
        step_for(tmp_path, on_overlap="mask"),
    )
    with pytest.raises(InputError, match="put the decontaminator before the packer"):
        Pipeline(encoder, streamtok.packer(8), step)({"text": [TEXT]})
    with pytest.raises(InputError, match="would miss an overlap that the chunker cuts"):
        Pipeline(step, streamtok.chunker(byte_tokenizer(), max_tokens=30), encoder)


def test_planted_overlaps_are_those_that_datatrove_drops(tmp_path):
    n_grams = pytest.importorskip("datatrove.pipeline.decont.n_grams")
    from datatrove.data import Document
    from datatrove.utils.word_tokenizers import WordTokenizer

    class Splitter(WordTokenizer):
        word_tokenize, sent_tokenize, span_tokenize = staticmethod(str.split), None, None

    rng = random.Random(0)
    vocabulary = [*QUESTION.split(), *OTHER.split(), "naïve", "it's", "well-known", "(so)"]
    items, texts = [rng.choices(vocabulary, k=30) for _ in range(20)], []
    for item in rng.choices(items, k=200):
        words = [*rng.choices(vocabulary, k=9), *item[3 : rng.randint(10, 20)], "end"]
        texts.append(rng.choice([str, str.upper])(rng.choice([" ", "\n", ", "]).join(words)))
    items, config = (
        [*map(" ".join, items)],
        n_grams.NGramsDecontConfig(13, hash_config=n_grams.HashConfig(64, "sha1")),
    )
    # The default splitter needs spaCy, and the indexer's constructor lighteval.
    theirs = n_grams.NGramsDecontFilter(str(tmp_path), config, language=Splitter())
    hashes = [n_grams.NGramsDecontIndexer.compute_hashes(theirs, item) for item in items]
    np.array(joined(hashes), "<u8").tofile(tmp_path / "quiz.index.hashes")
    clean = [text for text in texts if theirs.filter(Document(text, "")) is True]
    assert kept(step_for(tmp_path, items), *texts) == clean
    assert 50 < len(clean) < 150
