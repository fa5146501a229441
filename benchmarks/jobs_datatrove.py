"""A corpus job in datatrove, on two workers and without its shuffle. `jobs.py` times it.

python benchmarks/jobs_datatrove.py CORPUS TOKENIZER OUTPUT
"""

import os
import sys
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import ParquetReader
from datatrove.pipeline.tokens import DocumentTokenizer

if __name__ == "__main__":
    corpus, tokenizer, output = sys.argv[1:]
    os.environ["HF_HUB_OFFLINE"] = "1"
    pipeline = [
        ParquetReader(corpus, read_metadata=False),
        DocumentTokenizer(output, tokenizer, shuffle_documents=False),
    ]
    files = len(list(Path(corpus).glob("*.parquet")))
    LocalPipelineExecutor(pipeline, tasks=files, workers=2, logging_dir=f"{output}/logs").run()
