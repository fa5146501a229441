"""A tokenizer that does not fit the text is named, early and in the summary."""

import warnings

import pytest
from support.jobs import encode, write_parquet

from streamtok import Tokenizer, models, pre_tokenizers, processors


def with_words(model):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


@pytest.mark.parametrize("fields", ["input_ids", "length"])
@pytest.mark.parametrize(
    ("model", "said"),
    [
        (models.WordLevel({"a": 0, "[UNK]": 1}, "[UNK]"), r"75.0% of .* token \[UNK\]"),
        (models.Unigram([("<unk>", 0), ("a", -1)], 0), "75.0% of .* token <unk>"),
        (models.BPE({"a": 0}, []), "75.0% of the characters are dropped"),
        (models.BPE({"a": 0, "<0x78>": 1}, [], byte_fallback=True), "50.0% of the characters"),
    ],
)
def test_the_rate_is_told_once_and_again_in_every_summary(model, said, fields, data, out):
    for name in "ab":
        write_parquet(data / f"{name}.parquet", ["a x y z", None])
    options = {"tokenizer": with_words(model), "fields": fields, "workers": 2}
    with pytest.warns(UserWarning, match=said) as told:
        first = encode(data, out, **options)
    assert len(told) == 1
    assert f"Warning: {first.warning}" in str(encode(data, out, **options))
    assert first.tokens > 0
    assert "Kept 2 null rows" in str(first)


def test_the_warning_comes_before_the_job_is_over(data, out):
    (data / "a.txt").write_text(f"{'x ' * 1000}\n" * 500)
    fractions = []
    with warnings.catch_warnings(), pytest.raises(UserWarning, match=r"100\.0%"):
        warnings.simplefilter("error")
        encode(
            data,
            out,
            tokenizer=with_words(models.WordLevel({"?": 0}, "?")),
            shard_size="50kB",
            progress=lambda now: fractions.append(now.fraction),
        )
    assert max(fractions) < 0.5


@pytest.mark.filterwarnings("error")
def test_a_template_or_padding_that_uses_the_unknown_token_is_no_fault(data, out):
    write_parquet(data / "a.parquet", ["a", "a a"])
    tokenizer = with_words(models.WordLevel({"a": 0, "<end>": 1}, "<end>"))
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 1)])
    assert encode(data, out, tokenizer=tokenizer).warning is None
    tokenizer.enable_padding(pad_id=1, pad_token="<end>")
    assert encode(data, out, tokenizer=tokenizer, padding=True, overwrite=True).warning is None
