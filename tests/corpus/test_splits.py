"""Held-out files stay out of training: splits by names, and configs by dataset cards."""

import fsspec
import pytest
from datasets import Dataset
from support.finding import labels, laid_out, refusal

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def ways_to_name(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return folder, f"{folder}/**", [*folder.iterdir()], files


def names_of(found):
    return sorted(label.rpartition("/")[2] for label in found.split())


@pytest.mark.parametrize(
    ("train", "held"),
    [
        ("train.jsonl", "test.jsonl"),
        ("corpus.jsonl dev-docs.jsonl", "Test_Set-01.jsonl"),
        ("web.jsonl", "dev-web.jsonl"),
        ("wiki.train.txt", "wiki.valid.txt wiki.test.txt"),
        ("c4-train.00000-of-01024.json.gz", "c4-validation.00000-of-00008.json.gz"),
        ("data/train-00000-of-00001.pq", "data/test-00000-of-00001.pq"),
        ("train/data-00000-of-00001.arrow", "test/data-00000-of-00002.arrow"),
        ("train/en/a.txt train/en/dev-docs.txt", "dev/en/b.txt dev/en/train-times.txt"),
        ("train_test_split/train.jsonl", "train_test_split/test.jsonl"),
        ("training_data/train.jsonl", "training_data/test.jsonl"),
        ("split=train/a.pq", "split=test/b.pq split=validation/c.pq"),
        ("lang=en/Subset=TRAIN/day=1/a.pq", "lang=en/Subset=Dev/day=1/b.pq"),
        ("data_split=train/a.pq", "data_split=test_2/b.pq"),
        ("n=1,fold=train.pq", "n=1,fold=val.pq"),
        ("set=rest/a.pq", "set=test/b.pq"),
        ("partition=rest/a.pq", "partition=eval/b.pq"),
        ("kind=train/a.pq", "kind=test/b.pq kind=dev/c.pq"),
        ("group=main/a.pq", "group=holdout/b.pq"),
        ("is_test=false/a.pq", "is_test=true/b.pq"),
        ("is_train=1/a.pq", "is_train=0/b.pq"),
        ("train.jsonl", "held_out.jsonl held-out.jsonl Hold_Out.jsonl held_out/b.jsonl"),
        ("web.jsonl", "held_out_data.jsonl"),
        ("train-1.jsonl", "development.jsonl validate.jsonl.gz tests.jsonl tst2013.jsonl"),
        ("news.txt", "newstest2014.txt newsdev2016.txt"),
        ("eng.train.txt", "eng.testa.txt eng.testb.txt"),
        ("trn.txt", "tst.txt"),
        ("sampleTrain.csv", "sampleTest.csv sampleVal.csv"),
        ("TrainSplit.csv", "TestSplit.csv"),
        ("web.csv", "test(1).csv web+val.csv"),
        ("a.jsonl train_data/train.jsonl", "train_data/val.jsonl holdout.jsonl"),
    ],
)
def test_held_out_files_beside_others(tmp_path, train, held):
    folder = laid_out(tmp_path / "set", f"{train} {held}")
    for inputs in ways_to_name(folder):
        said = refusal(inputs)
        assert "--split NAME" in said and "--split all" in said
        assert all(name in said for name in held.split())
        assert names_of(labels(inputs, split="all")) == names_of(f"{train} {held}")
        if train.startswith("a.jsonl") and isinstance(inputs, list):
            continue
        if train.startswith("a.jsonl"):
            assert "a.jsonl' is in no split" in refusal(inputs, split="train")
        else:
            assert names_of(labels(inputs, split="train")) == names_of(train)


@pytest.mark.parametrize(
    "names",
    [
        "books.jsonl dev-docs.jsonl web.jsonl",
        "constrained.txt contest/a.txt latest.txt",
        "part-00000-of-00002.txt rest-00000-of-00002.txt",
        "more.txt train.txt",
        "train_test_split/a.txt",
        "env=dev/a.txt env=test/b.txt env=prod/c.txt",
        "source=dev.to/a.txt status=valid/b.txt asset=test/c.txt",
        "split=train/env=test/a.txt split=train/env=prod/b.txt",
        "fold=0/a.txt fold=1/b.txt split=2/c.txt split=3/d.txt",
        "test=1/a.txt test=2/b.txt is_valid=true/c.txt is_valid=false/d.txt",
        "development.txt tests/a.txt validate.txt WebDev.txt",
        "hold-out-your-hand.txt household-out.txt held_outside.txt valéry.txt",
        "train.txt latest.txt interval.txt web-development.txt testament.txt",
    ],
)
def test_files_that_are_all_for_training(tmp_path, names):
    folder = laid_out(tmp_path / "test" / "set", names)
    for inputs in ways_to_name(folder):
        assert (
            names_of(labels(inputs)) == names_of(labels(inputs, split="train")) == names_of(names)
        )


@pytest.mark.parametrize(
    "names",
    ["test.txt", "test-1.txt test-2.txt", "test/a.txt test/turing-test.txt", "split=test/a.txt"],
)
def test_a_lone_split_is_read_but_not_as_another(tmp_path, names):
    for inputs in ways_to_name(laid_out(tmp_path / "set", names)):
        assert names_of(labels(inputs)) == names_of(labels(inputs, split="test")) == names_of(names)
        assert "no split 'train', only 'test'" in refusal(inputs, split="train")


@pytest.mark.parametrize(
    ("names", "split", "expected"),
    [
        ("data/train_a-00000-of-00001.pq data/train_b-00000-of-00001.pq", "train_b", 1),
        ("data/train_sft-00000-of-00001.pq data/test_sft-00000-of-00001.pq", "train_sft", 0),
        ("en/train-00000-of-00001.pq en/extra-00000-of-00001.pq", "extra", 1),
        ("train/a.txt my_dev/b.txt", "validation", 1),
        ("c4-train.00000-of-01024.json.gz c4-validation.00000-of-00008.json.gz", "valid", 1),
        ("Train.csv TEST1.csv", "test", 1),
        ("split=train/a.pq split=test/a.pq split=holdout/a.pq", "test", 1),
        ("split=train/a.pq split=Extra/a.pq", "Extra", 1),
        ("subset=books/a.pq subset=web/a.pq", "web", 1),
        ("train.txt test.txt held-out.txt", "held_out", 2),
        ("eng.train.txt eng.testa.txt eng.testb.txt", "testb", 2),
        ("imdb-train.arrow imdb-test.arrow imdb-unsupervised.arrow", "unsupervised", 2),
        ("train/a.arrow test/a.arrow extra/a.arrow dataset_dict.json", "extra", 2),
    ],
)
def test_any_split_can_be_chosen(tmp_path, names, split, expected):
    folder = laid_out(tmp_path / "set", names)
    for inputs in (folder, f"{folder}/**"):
        assert labels(inputs, split=split) == names.split()[expected]
    assert "no split 'other', only" in refusal(folder, split="other")


@pytest.mark.parametrize("name", ["train/test.txt", "test/train.txt", "train_dev.txt"])
def test_a_path_that_says_both(tmp_path, name):
    folder = laid_out(tmp_path / "set", f"train/a.txt dev/b.txt {name}")
    assert name in refusal(folder)
    assert f"training or test data: '{folder / name}'" in refusal(folder, split="train")
    assert labels(folder, split="train", exclude=name) == "train/a.txt"


def test_a_word_that_may_mean_something_else_is_named(tmp_path):
    folder = laid_out(tmp_path / "set", "a.txt turing-test.txt")
    assert "turing-test.txt" in refusal(folder)
    assert labels(folder, whole_files=True) == "a.txt turing-test.txt"
    with pytest.warns(UserWarning, match=r"leaves out.*turing-test\.txt"):
        assert labels(folder, split="train") == "a.txt"


def test_a_folder_with_a_weak_word_is_no_split(tmp_path):
    folder = laid_out(tmp_path / "development", "a.txt train.txt")
    assert labels(folder) == labels(folder, split="train") == "a.txt train.txt"


def test_a_partition_of_another_name_is_not_training_data(tmp_path):
    folder = laid_out(tmp_path / "set", "split=train/a.pq split=unlabelled/b.pq")
    for inputs in ways_to_name(folder):
        with pytest.warns(UserWarning, match="leaves out.*split=unlabelled"):
            assert names_of(labels(inputs, split="train")) == ["a.pq"]


def test_a_file_in_no_split_is_read_once_it_is_named(tmp_path):
    folder = laid_out(tmp_path / "set", "train.txt test.txt more.txt test/notes.docx")
    assert "more.txt' is in no split" in refusal(folder, split="train")
    assert labels([folder, folder / "more.txt"], split="train") == "more.txt train.txt"


def test_whole_files_are_not_refused(tmp_path):
    folder = laid_out(tmp_path / "set", "test/a.txt train/b.txt")
    with pytest.warns(UserWarning, match="read as one"):
        assert labels(folder, whole_files=True) == "test/a.txt train/b.txt"
    assert labels(folder, whole_files=True, split="train") == "train/b.txt"


def test_a_dataset_takes_only_all():
    dataset = Dataset.from_dict({"text": ["a"]})
    assert labels(dataset, split="all") == "dataset"
    assert "leave them out for a Dataset" in refusal(dataset, split="train")


SPLITS = """configs:
- config_name: default
  data_files:
  - {split: train, path: [a/*, ./c/**/*.jsonl]}
  - {split: test, path: b/*}
"""
LANGUAGES = """configs:
- {config_name: en, data_files: en/*.jsonl}
- {config_name: no, data_dir: nb}
"""


def hub(folder, card, names):
    return laid_out(laid_out(folder, names), "README.md", f"---\n{card}---\n# Title".encode())


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\n" + text.replace("\n", "\r\n")])
def test_splits_of_a_card(tmp_path, saved):
    folder = laid_out(tmp_path / "set", "a/1.jsonl b/2.jsonl c/test/3.jsonl")
    laid_out(folder, "README.md", saved(f"---\n{SPLITS}---\n").encode())
    for inputs in (*ways_to_name(folder), f"{folder}/**/*.jsonl", [*folder.rglob("*.jsonl")]):
        assert "b/2.jsonl" in refusal(inputs) and "--config NAME" in refusal(inputs)
        assert names_of(labels(inputs, split="train")) == ["1.jsonl", "3.jsonl"]
    assert labels(folder / "b") == "2.jsonl"
    assert "no split 'train'" in refusal(folder / "b", split="train")


def test_a_card_in_a_store(tmp_path):
    files = {"README.md": f"---\n{SPLITS}---".encode(), "a/1.jsonl": b"1", "b/2.jsonl": b"2"}
    fsspec.filesystem("memory").pipe({f"/{tmp_path.name}/{k}": v for k, v in files.items()})
    url = f"memory://{tmp_path.name}"
    assert labels(url, split="train") == labels(f"{url}/*/*", split="train") == "a/1.jsonl"
    assert labels(url, exclude=f"{url}/b/") == "a/1.jsonl"


def test_configs_without_a_default(tmp_path):
    folder = hub(tmp_path / "set", LANGUAGES, "en/a.jsonl nb/train.jsonl nb/test.jsonl")
    for split in (None, "train"):
        assert "'en', 'no', and no default" in refusal(folder, split=split)
    assert labels(folder, config="en") == f"en/{labels(folder / 'en')}" == "en/a.jsonl"
    assert "nb/test.jsonl" in refusal(folder, config="no")
    assert labels(folder, config="no", split="all") == "nb/test.jsonl nb/train.jsonl"
    assert labels(folder, config="all", split="test") == "nb/test.jsonl"
    assert labels(folder, split="all") == "en/a.jsonl nb/test.jsonl nb/train.jsonl"
    assert labels(folder, exclude="nb") == "en/a.jsonl"
    assert "no config 'fr', only 'en', 'no'" in refusal(folder, config="fr")
    assert "no input is in the config 'no'" in refusal(folder / "en", config="no")


def test_the_default_config_is_read(tmp_path):
    card = LANGUAGES.replace("nb}", "nb, default: true}")
    folder = hub(tmp_path / "sets" / "one", card, "en/a.jsonl nb/b.jsonl")
    laid_out(folder.parent, "c.jsonl")
    with pytest.warns(UserWarning, match="default config.*'no', and not 'en'"):
        assert labels(folder.parent) == "c.jsonl one/nb/b.jsonl"


def test_files_outside_a_cards_configs(tmp_path):
    folder = hub(tmp_path / "set", SPLITS, "a/1.jsonl scripts/make.py")
    with pytest.warns(UserWarning, match=r"in no config.*make\.py"):
        assert labels(folder) == "a/1.jsonl"
    laid_out(folder, "more.jsonl")
    assert "more.jsonl' is in no config" in refusal(folder, exclude="scripts")
    assert labels([folder, folder / "more.jsonl"], exclude="scripts") == "a/1.jsonl more.jsonl"


def test_a_card_that_states_no_splits_hides_none(tmp_path):
    card = "configs:\n- {config_name: default, data_files: '*'}\n"
    folder = hub(tmp_path / "set", card, "train.jsonl test.jsonl")
    assert labels(folder, split="train") == "train.jsonl"
    assert "may be notes" in refusal(laid_out(folder, "notes.txt"), split="train")


@pytest.mark.parametrize(
    "configs",
    ["[", "[{data_files: a}]", "[{config_name: a, data_files: [{path: b}]}]", "[" * 100_000],
    ids=range(4),
)
def test_a_damaged_card(tmp_path, configs):
    folder = hub(tmp_path / "set", f"configs: {configs}\n", "a.jsonl")
    assert "cannot read the configs" in refusal(folder)
    assert labels(folder, exclude="README.md") == labels(folder / "a.jsonl") == "a.jsonl"


@pytest.mark.parametrize("card", ["license: [\n", "configs: [en, fr]\n", "configs:\n", LANGUAGES])
def test_a_card_that_says_nothing_of_these_files(tmp_path, card):
    assert labels(hub(tmp_path / "set", card, "a.jsonl")) == "a.jsonl"


@pytest.mark.parametrize(
    ("names", "split", "expected"),
    [
        ("split=test/a.txt split=train/a.txt", "train", "split=test/a.txt split=train/a.txt"),
        ("a.txt holdout.txt", "train", "a.txt holdout.txt"),
        ("a.txt train.txt train_dev.txt val.txt", "train", "train.txt train_dev.txt"),
        ("dev/train.txt train/dev.txt", "valid", "dev/train.txt"),
        ("data/a-00000-of-00001.pq data/b-00000-of-00001.pq", "b", "data/b-00000-of-00001.pq"),
    ],
)
def test_a_job_of_an_earlier_release_keeps_its_split(tmp_path, names, split, expected):
    folder = laid_out(tmp_path / "set", names)
    assert labels(folder, split=split, earlier_rules=True) == expected
    assert "no split 'other', only" in refusal(folder, split="other", earlier_rules=True)
