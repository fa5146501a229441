"""Lays out a command's help: its examples, its common options, and the others in groups."""

from __future__ import annotations

from typing import NamedTuple

import click

from .flags import Count

_COMMON, _OTHERS = "Common options", "Other options"
# The options of each group, by their names in Python.
GROUPS = {
    "Inputs": "column split config exclude input_format whole_files separator template quoting "
    "column_names on_error limit",
    "Filters": "where dedup dedup_key decontaminate decontaminate_column on_overlap overlap_words "
    "min_tokens max_tokens holdout holdout_key",
    "Encoding": "fields eos bos add_special_tokens split_special_tokens pair_column "
    "completion_column max_length truncation stride padding pad_token padding_side "
    "pad_to_multiple_of offset_unit exact_offsets",
    "Chats": "chat train_on chat_template tools_column system_column ignore add_generation_prompt "
    "chat_template_kwargs chat_template_kwargs_column chat_date",
    "Loading the tokenizer": "revision pattern special_token",
    "Vocabulary": "like extend special_tokens split_at superwords min_frequency max_token_length "
    "limit_alphabet",
    "Output": "format pack pack_strategy pack_overlong position_ids shuffle join keep drop "
    "shard_size coalesce compression id_map html as_json",
    "Running": "workers memory quiet overwrite checkpoint count_only keep_counted rank world_size "
    "shuffle_by_rank ray storage_options",
}
# A command with no more options than this lists them as they come.
_FEW_OPTIONS = 8
_WIDEST_FLAG = 24


class HelpPage(NamedTuple):
    """A command's summary, examples and most common options, for its `--help`."""

    summary: str  # for the list of commands
    examples: tuple[str, str]  # each after "streamtok COMMAND"
    common: str = ""  # the options to list first


PAGES = {
    "encode": HelpPage(
        "Tokenize a corpus into shards.",
        (
            "corpus/ --tokenizer tokenizer.json --output tokens/",
            "'web/*.jsonl.gz' --tokenizer Qwen/Qwen3-8B \\\n"
            "--format megatron --shuffle 1 --output web-tokens/",
        ),
        "tokenizer output column format where pack shuffle chat workers",
    ),
    "count": HelpPage(
        "Count a corpus's documents, bytes and tokens.",
        (
            "corpus/ --tokenizer tokenizer.json",
            "corpus/ --tokenizer tokenizer.json --sample 0.01",
        ),
        "tokenizer sample by_input column where as_json",
    ),
    "mix": HelpPage(
        "Mix finished jobs by weight.",
        (
            "web=0.7 code=0.3 --tokens 10B --output mixed/",
            "web=3 math=7 --pack 2048 --output packed/ --dry-run",
        ),
        "output tokens seed after dry_run format pack",
    ),
    "status": HelpPage(
        "Show how far a job and its ranks have come.", ("tokens/", "tokens/ --json")
    ),
    "verify": HelpPage(
        "Check that a job's output is complete and undamaged.",
        ("tokens/", "s3://bucket/tokens --workers 16"),
    ),
    "stats": HelpPage(
        "Describe the tokens in a job's output.", ("tokens/", "tokens/ --html stats.html")
    ),
    "show": HelpPage(
        "Print the text of a stored row.", ("tokens/ --row 0", "tokens/ --token 20M --context 50")
    ),
    "locate": HelpPage(
        "Name the input file and row of a stored row or token.",
        ("tokens/ --row 1500", "tokens/ --token 1B --json"),
    ),
    "find": HelpPage(
        "Search a job's output for a text.",
        ("tokens/ 'the ferry left at six'", "tokens/ 'canary GUID' --json"),
    ),
    "train": HelpPage(
        "Train a tokenizer on a corpus, or extend one.",
        (
            "corpus/ --vocab-size 32k --output tokenizer.json",
            "corpus/ --extend model/ --vocab-size 160k --output larger/",
        ),
        "vocab_size output like extend special_tokens column where",
    ),
    "prune": HelpPage(
        "Remove the tokens that a corpus needs least.",
        (
            "tokenizer.json corpus/ --vocab-size 16k --output small.json",
            "model/ corpus/ --vocab-size 32k --output small/ \\\n--id-map ids.json",
        ),
        "vocab_size output id_map column where",
    ),
    "compare": HelpPage(
        "Compare tokenizers on your own text.",
        (
            "old.json new.json --on english.txt --on code/",
            "old.json new.json --on corpus/ --by lang --html compare.html",
        ),
        "on by parallel column html as_json",
    ),
    "inspect": HelpPage(
        "Show what each stage of a tokenizer does to a text.",
        ("tokenizer.json 'Hello, world'", "model/ --chat chats.jsonl"),
        "chat",
    ),
    "convert": HelpPage(
        "Write any kind of tokenizer as a tokenizer.json.",
        (
            "tokenizer.model --output tokenizer.json",
            "cl100k.tiktoken --pattern cl100k_base -o tokenizer.json",
        ),
    ),
}


class GroupedCommand(click.Command):
    """A command whose help follows its entry in `PAGES`, which has the name of its module."""

    @property
    def _name(self) -> str:
        """The command's name, which is that of the module that defines it."""
        return str(self.callback.__module__).rpartition(".")[2]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the help's examples, its options under their headings, and a note on counts."""
        with formatter.section("Examples"):
            for example in PAGES[self._name].examples:
                formatter.write(
                    f"  streamtok {self._name} {example}".replace("\n", "\n      ") + "\n"
                )
        for title, options in self.groups(ctx).items():
            with formatter.section(title):
                records = (option.get_help_record(ctx) for option in options)
                formatter.write_dl([*filter(None, records)], col_max=_WIDEST_FLAG)
        if any(isinstance(each.type, Count) for each in self.params):
            formatter.write_paragraph()
            formatter.write_text("A count N may end in k, M or B. 8k is 8,000, and not 8,192.")

    def groups(self, ctx: click.Context) -> dict[str, list[click.Parameter]]:
        """Return the command's options by their heading in the help. A few all go under one."""
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        if len(options) <= _FEW_OPTIONS:
            return {"Options": [*options]}
        # `train --special-tokens` and `encode --special-token` have one name in Python.
        left = {"special_token" if "--special-token" in o.opts else o.name: o for o in options}
        titles = {_COMMON: PAGES[self._name].common} | GROUPS
        groups: dict[str, list[click.Parameter]] = {
            title: [left.pop(name) for name in names.split() if name in left]
            for title, names in titles.items()
        }
        groups[_OTHERS] = [*left.values()]
        return {title: own for title, own in groups.items() if own}
