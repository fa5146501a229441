"""`streamtok.Pipeline`: steps that run as a map function, as a job, or as a training stream."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..options import taking
from ..pipeline.composite import StepSequence
from ..storage.folder import Folder
from .chosen import make_job
from .corpus_job import OPTION_NAMES, READ_OPTIONS, WRITE_OPTIONS, CorpusJob
from .holdout import SIDES
from .inputs import named_inputs
from .job import Job
from .launch import RUN_OPTIONS, launch
from .report import Report
from .scan.meter import Progress

OPTIONS = (*READ_OPTIONS, *WRITE_OPTIONS, *RUN_OPTIONS)


class Pipeline(StepSequence):
    """Steps that run one after another. It pickles, and gives the same rows wherever it runs.

        pipe = streamtok.Pipeline(
            streamtok.where("score >= 3"),
            streamtok.encoder("tokenizer.json"),
            streamtok.packer(2048),
        )
        pipe(table)
        dataset.map(pipe, batched=True, remove_columns=dataset.column_names)
        pipe.run("corpus/", "tokens/", format="megatron", shuffle=1)

    A step is what `where`, `transform`, `chunker`, `encoder`, `chat_encoder`, `decoder` or `packer`
    returns, or another pipeline. Outside a job, a function on Arrow tables is a step too.
    """

    @taking(*OPTIONS)
    def run(
        self,
        inputs: Any,
        output: str | os.PathLike[str],
        *,
        progress: Callable[[Progress], None] | None = None,
        **options: Any,
    ) -> Report:
        """Run the steps over a corpus into shards in the folder `output`, or finish a stopped job.

        `inputs` is a file, folder, pattern or fsspec URL, a list of them, or a `datasets.Dataset`.
        `progress` is called as the work advances. A shuffle comes just before the first packer.

        Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
        """
        inputs = named_inputs(inputs)

        def job(folder: Folder, stored: Mapping[str, Any]) -> Job:
            make = partial(CorpusJob, inputs=inputs, output=folder)
            return make_job(make, self.steps, options, OPTION_NAMES, stored)

        sides = ("",) if options.get("holdout") is None else SIDES
        return launch(job, inputs, output, options, progress, sides)
