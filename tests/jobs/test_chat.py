import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from support.chats import CHATML, FORGETFUL, assistant, calling, learned, model_folder, user

import streamtok
from streamtok.cli import encode, inspect
from streamtok.errors import InputError
from streamtok.jobs.reports.count import count
from streamtok.pipeline.step import Context

CHATS = [
    [user("x" * n), calling(**{f"key{n % 2}": n}), assistant("é" * n)] for n in range(0, 40, 3)
]
TOOLS = [[{"name": "f"}] if n % 2 else None for n in range(len(CHATS))]


@pytest.fixture
def folder(tmp_path):
    return model_folder(tmp_path / "model")


@pytest.fixture
def run(tmp_path, folder):
    def run(rows=CHATS, suffix="jsonl", **options):
        path, table = tmp_path / f"in.{suffix}", {"messages": rows, "tools": TOOLS[: len(rows)]}
        if suffix == "parquet":
            pq.write_table(pa.table(table), path)
        elif not path.exists():
            lines = (
                dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)
            )
            path.write_text("\n".join(map(json.dumps, lines)))
        options = {"chat": True, "workers": 1} | options
        return streamtok.encode_files(path, tmp_path / "out", tokenizer=folder, **options)

    return run


def stored(report):
    return pa.concat_tables(map(pq.read_table, report.files)).to_pydict()


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_job_gives_what_the_map_function_gives(run, folder, suffix):
    wanted = streamtok.chat_encoder(folder, tools_column="tools")(
        {"messages": CHATS, "tools": TOOLS}
    )
    table = stored(run(suffix=suffix, tools_column="tools"))
    assert {name: table[name] for name in wanted} == wanted


def test_a_job_reads_plain_prompts_and_a_functions_column(tmp_path, folder):
    row = {"prompt": "Q", "rest": "4", "functions": [{"name": "f"}]}
    (path := tmp_path / "in.jsonl").write_text(json.dumps(row))
    options = {"chat": True, "column": "prompt", "completion_column": "rest", "workers": 1}
    table = stored(streamtok.encode_files(path, tmp_path / "out", tokenizer=folder, **options))
    assert learned(table["labels"][0]) == ["4<|im_end|>"]
    assert '{"name": "f"}' in learned(table["input_ids"][0])[0]


@pytest.mark.parametrize("overlong", ["split", "truncate", "drop"])
def test_packed_chats(run, folder, overlong, recwarn):
    fields = ["input_ids", "labels", "assistant_masks"]
    encoded = streamtok.chat_encoder(folder, fields=fields)({"messages": CHATS, "tools": TOOLS})
    pack = streamtok.packer(
        150, strategy="best-fit", overlong=overlong, columns=fields, position_ids=True
    )
    report = run(
        fields=fields, pack=150, pack_strategy="best-fit", pack_overlong=overlong, position_ids=True
    )
    assert stored(report) == pack(encoded)
    long = sum(len(ids) > 150 for ids in encoded["input_ids"])
    lost = sum(map(len, encoded["input_ids"])) - report.tokens
    assert report.dropped_rows == ({"pack": long} if overlong == "drop" else {})
    assert report.warning == (
        f"packing left out {lost:,} tokens of {long} long rows" if lost else None
    )
    assert bool(lost) == (overlong != "split")


@pytest.mark.parametrize("shuffle", [None, 1])
def test_chats_truncated_before_their_answers_are_counted(run, shuffle):
    with pytest.warns(UserWarning, match="that packing truncated"):
        report = run(pack=40, pack_strategy="best-fit", pack_overlong="truncate", shuffle=shuffle)
    idle = sum(set(row) == {-100} for row in stored(report)["labels"])
    assert 1 < idle < len(CHATS)
    assert f"every label is -100 in {idle} rows that packing truncated" in str(report)


def test_shuffled_rows_keep_their_labels(run):
    table = stored(run(pack=64, pack_overlong="split", shuffle=1))
    for ids, labels in zip(table["input_ids"], table["labels"], strict=True):
        assert all(label in (id, -100) for id, label in zip(ids, labels, strict=True))
    assert {-100} < {label for row in table["labels"] for label in row}


def test_what_is_dropped_after_a_shuffle_is_counted(run, folder, recwarn):
    lengths = streamtok.chat_encoder(folder, fields="length")({"messages": CHATS})["length"]
    long = sum(length > 150 for length in lengths)
    report = run(pack=150, pack_overlong="drop", shuffle=1, tools_column=None)
    assert report.dropped_rows == {"pack": long}
    assert f"of {long} long rows" in report.warning


def test_truncation_is_in_the_summary(run, recwarn):
    summary = str(run(max_length=30, tools_column=None))
    assert "of 14 long rows; every label is -100 in 10 conversations" in summary


def test_a_bad_row_is_named_or_skipped(run):
    rows = [CHATS[0], [{"content": "a"}], CHATS[1]]
    with pytest.raises(InputError, match=r"in.jsonl.* 2: .*'role'"):
        run(rows)
    report = run(rows, on_error="skip")
    assert (report.rows, len(report.skipped_rows)) == (2, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "megatron"}, "would lose the labels"),
        ({"format": "raw", "pack": 8}, "would lose the labels"),
        ({"format": "megatron", "train_on": "all", "fields": "labels"}, "leave 'labels' out"),
        ({"format": "raw", "train_on": "all", "pack": 8, "position_ids": True}, "ids alone"),
        ({"pack": 8, "fields": "text"}, "leave 'text' out"),
        ({"pack_overlong": "drop"}, "needs pack"),
        ({"eos": "<s>"}, "eos is not for chats"),
        ({"chat": False, "train_on": "last"}, "add chat"),
        ({"tools_column": "functions"}, "functions"),
    ],
)
def test_refusals(run, options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


def test_ids_alone_if_all_are_learned(run):
    assert run(format="megatron", train_on="all").rows == len(CHATS)


def test_another_day_or_template_is_another_job(run):
    dated = "{{ strftime_now('%Y-%m-%d') }}" + CHATML
    run(chat_template=dated, chat_date="2025-01-31")
    with pytest.raises(InputError, match="chat_date='2025-01-31', not"):
        run(chat_template=dated)
    with pytest.raises(InputError, match="chat_template="):
        run(chat_template="!" + dated, chat_date="2025-01-31")
    assert run(chat_template=dated, chat_date="2025-01-31").kept_shards == 1


@pytest.mark.parametrize("form", ["text", "lines", "array"])
def test_inspect_shows_what_is_learned(folder, tmp_path, form):
    chat = [user("a"), assistant("b\x1b[2J")]
    row = {"messages": chat}
    text = {"lines": f"\ufeff\r\n{json.dumps(row)}\r\n" * 2, "array": json.dumps([row, row])}
    (tmp_path / "chat").write_text(text.get(form, ""), encoding="utf-8")
    given = json.dumps(chat) if form == "text" else str(tmp_path / "chat")
    shown = CliRunner().invoke(inspect.command, [str(folder), given, "--chat"]).output
    assert "of which 6 are" in shown
    assert "assistant\\n\n⟦b\\x1b[2J<|im_end|>⟧" in shown


def test_a_transform_must_return_only_the_columns_that_are_named(run, tmp_path):
    options = {"transform": lambda table: table.select(["messages"]), "transform_id": "a"}
    with pytest.raises(InputError, match="must return the column 'tools'"):
        run(tools_column=None, system_column="tools", **options)
    assert run(**options).rows == len(CHATS)


REASONED = [user("Q"), assistant("A", reasoning_content="R")]
AGENT_ROWS = [
    {"messages": CHATS[1], "id": 1},
    {"messages": REASONED * 3, "id": 2, "system": "S", "chat_template_kwargs": {"tone": "dry"}},
    {"messages": [user("a"), calling(x=None)], "id": 3, "tools": [{"name": "f"}]},
]
AGENT_TEMPLATE = "{{ tone }}{{ tools | tojson if tools }}" + FORGETFUL


def write_rows(path, rows):
    """Save rows as a spreadsheet or Windows would: with a BOM, CRLF and JSON in the cells."""
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\r\n" for row in rows)
            return path
        writer = csv.DictWriter(file, list({name: None for row in rows for name in row}))
        writer.writeheader()
        for row in rows:
            writer.writerow({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()})
    return path


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_other_columns_and_several_rows_with_their_origin(folder, tmp_path, suffix):
    options = {"chat_template": AGENT_TEMPLATE, "fields": "input_ids,labels,text"}
    path, out = write_rows(tmp_path / f"in.{suffix}", AGENT_ROWS), tmp_path / "out"
    report = streamtok.encode_files(
        path, out, tokenizer=folder, chat=True, keep="id", workers=1, **options
    )
    names = ["messages", "tools", "system", "chat_template_kwargs"]
    wanted = streamtok.chat_encoder(folder, **options)(
        {n: [r.get(n) for r in AGENT_ROWS] for n in names}
    )
    table = stored(report)
    assert [int(id) for id in table["id"]] == [1, 2, 2, 2, 3]
    assert {name: table[name] for name in wanted} == wanted
    assert table["text"][1].startswith("dry<|im_start|>system\nS")
    assert table["text"][4].startswith('[{"name": "f"}]') and '{"x": null}' in table["text"][4]
    tokens = streamtok.open_tokens(out)
    rows = [tokens.locate(row).row for row in range(5)]
    assert [row - rows[0] for row in rows] == [0, 1, 1, 1, 2]


def test_flags(folder, tmp_path):
    rows = [{"messages": REASONED, "tools": "hammer", "system": "Linux"}]
    arguments = [write_rows(tmp_path / "in.jsonl", rows), "--tokenizer", folder, "--chat"]
    arguments += ["--output", tmp_path / "out", "--workers", 1, "--add-generation-prompt"]
    arguments += ["--tools-column", "none", "--system-column", "None", "--chat-ignore", "reasoning"]
    assert CliRunner().invoke(encode.command, [*map(str, arguments)]).exit_code == 0
    options = {"add_generation_prompt": True, "ignore": "reasoning"}
    wanted = streamtok.chat_encoder(folder, **options)({"messages": [REASONED]})
    table = pq.read_table(tmp_path / "out").to_pydict()
    assert table["input_ids"] == wanted["input_ids"] and "labels" not in table


def test_completions(folder, tmp_path):
    rows = [{"prompt": [user("a"), assistant("b"), user("c")], "completion": [assistant("d")]}]
    options = {"column": "prompt", "completion_column": "completion", "workers": 1}
    path = write_rows(tmp_path / "in.jsonl", rows)
    report = streamtok.encode_files(path, tmp_path / "out", tokenizer=folder, chat=True, **options)
    assert [learned(labels) for labels in stored(report)["labels"]] == [["d<|im_end|>"]]


def test_stored_defaults_are_no_options_for_chats(run, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "a"}')
    assert run(chat=False, ignore=[], tools_column="tools").rows == 1


def test_the_chosen_values_make_the_same_job(folder):
    def bound(**given):
        template = "{{ strftime_now('%Y-%m-%d %H:%M:%S') }}" + CHATML
        step = streamtok.chat_encoder(folder, chat_template=template, **given)
        (operator,) = step.bind(Context(is_job=True))
        return operator.settled(), step.identity([operator])

    chosen, identity = bound(chat_date="2025-01-31T10:20:30")
    assert chosen == {"fields": ("input_ids", "labels"), "chat_date": "2025-01-31T10:20:30"}
    assert bound(**chosen)[1] == identity != bound()[1]


def test_tools_choose_their_template_and_must_be_printed(tmp_path):
    plain = CHATML.partition("{% endif %}")[2]
    listed = [{"name": "default", "template": plain}, {"name": "tool_use", "template": CHATML}]
    folder = model_folder(tmp_path, chat_template=listed)
    options = {"fields": "text", "chat_template_kwargs": {"tools": TOOLS[1]}}
    batch = {"messages": CHATS[:1]}
    assert streamtok.chat_encoder(folder, **options)(batch)["text"][0].startswith('[{"name": "f"}]')
    with pytest.raises(InputError, match="leaves out the tools"):
        streamtok.chat_encoder(folder, chat_template="default", **options)(batch)


@pytest.mark.parametrize(("options", "chat"), [({}, CHATS[1]), ({"column": "text"}, CHATS[5])])
def test_the_named_column_is_encoded(run, folder, tmp_path, options, chat):
    (file := tmp_path / "in.jsonl").write_text(json.dumps({"messages": CHATS[1], "text": CHATS[5]}))
    (ids,) = streamtok.chat_encoder(folder)({"messages": [chat]})["input_ids"]
    assert stored(run(**options))["input_ids"] == [ids]
    assert count(file, tokenizer=folder, chat=True, workers=1, **options)["tokens"] == len(ids)
    with pytest.raises(InputError, match="column="):
        run(**{} if options else {"column": "text"})


def test_count_meets_the_bad_rows_that_a_job_meets(run, folder, tmp_path):
    rows, options = [CHATS[1], REASONED], {"on_error": "skip"}
    report = run(rows, **options)
    found = count(tmp_path / "in.jsonl", tokenizer=folder, chat=True, workers=1, **options)
    assert (found["documents"], found["tokens"], len(found["skipped"])) == (1, report.tokens, 1)
