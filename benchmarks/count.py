"""Times `streamtok count` against a `--format raw` job, and checks the error bars of `--sample`.

    python benchmarks/count.py [speed] [coverage]

- speed: the wall time of the whole process on the corpus, with llama3_1 on two cores.
- coverage: how often the interval of a 2% sample holds the true count, for several input forms.
"""

from corpus_forms import write_jsonl
from jobs import MODEL, best_of, main, ours, show
from material import CORPUS, QUICK, model_path

SEEDS = 3 if QUICK else 100


def speed(folder):
    words = ["-m", "streamtok", "count", CORPUS, "--tokenizer", model_path(MODEL)]
    runs = {
        "`encode --format raw`": ours(CORPUS, folder / "raw", "--format", "raw", "--eos", "none"),
        "`count`": (words, folder / "nothing"),
        "`count --sample 0.02`": ([*words, "--sample", "0.02"], folder / "nothing"),
    }
    show("Command", best_of(runs, 1))


def coverage(folder):
    from streamtok import Tokenizer
    from streamtok.jobs.reports.count import count

    options = {"tokenizer": Tokenizer.from_file(str(model_path(MODEL))), "workers": 1}
    print("| Input | Intervals that hold the count | Their mean half-width |\n|---|--:|--:|")
    write_jsonl(folder / "corpus.jsonl")
    for path in (CORPUS, folder / "corpus.jsonl"):
        truth = count(path, **options)["tokens"]
        results = [count(path, sample=0.02, seed=seed, **options) for seed in range(SEEDS)]
        held = sum(abs(each["tokens"] - truth) <= each["tokens_error"] for each in results)
        width = sum(each["tokens_error"] for each in results) / SEEDS / truth
        print(f"| {path.name} | {held / SEEDS:.0%} | {width:.1%} |")


if __name__ == "__main__":
    main(__doc__, speed, coverage)
