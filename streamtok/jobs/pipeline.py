"""`streamtok.Pipeline`: steps that run as a map function, as a job, or as a training stream."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ..options import taking
from ..pipeline.composite import StepSequence
from ..pipeline.step import Step
from ..pipeline.transform import Transform
from ..storage.access import Access
from ..storage.folder import Folder
from .chosen import make_job
from .corpus_job import OPTION_NAMES, READ_OPTIONS, WRITE_OPTIONS, CorpusJob
from .duplicates.options import NOT_IN_STREAMS
from .holdout import SIDES
from .inputs import named_inputs
from .job import Job
from .launch import RUN_OPTIONS, launch
from .report import Report
from .scan.limit import Limit
from .scan.meter import Progress
from .stream.options import StreamOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..keywords import RunKeywords, StreamKeywords
    from .stream.dataset import TrainingStream

OPTIONS = (*READ_OPTIONS, Limit, *WRITE_OPTIONS, *RUN_OPTIONS)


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
        pipe.stream("corpus/", seed=1)

    A step is what `where`, `transform`, `decontaminator`, `chunker`, `encoder`, `chat_encoder`,
    `decoder` or `packer` returns, or another pipeline. Outside a job, a function on Arrow tables is
    a step too.
    """

    @taking(*OPTIONS)
    def run(
        self,
        inputs: Any,
        output: str | os.PathLike[str],
        *,
        progress: Callable[[Progress], None] | None = None,
        **options: Unpack[RunKeywords],
    ) -> Report:
        """Run the steps over a corpus into shards in the folder `output`, or finish a stopped job.

        `inputs` is a file, folder, pattern or fsspec URL, a list of them, or a `datasets.Dataset`.
        `progress` is called as the work advances. A shuffle comes just before the first packer.

        Raises `StreamtokError` for whatever the user can fix. Finished shards stay in any case.
        """
        inputs = named_inputs(inputs)

        def job(folder: Folder, stored: Mapping[str, Any]) -> Job:
            """Return the job for this output folder, with its stored chosen values."""
            make = partial(CorpusJob, inputs=inputs, output=folder)
            return make_job(make, self.steps, options, OPTION_NAMES, stored)

        sides = ("",) if options.get("holdout") is None else SIDES
        return launch(job, inputs, output, options, progress, sides)

    @taking(StreamOptions, *READ_OPTIONS, Access, refused=NOT_IN_STREAMS)
    def stream(self, inputs: Any, **options: Unpack[StreamKeywords]) -> TrainingStream:
        """Return the rows of a corpus for a trainer, as dicts of NumPy arrays. Nothing is written.

            rows = pipe.stream("corpus/", seed=1, epochs=None)
            loader = DataLoader(rows, batch_size=8, num_workers=2, collate_fn=streamtok.collator())

        `inputs` are those of `run`. Ranks and loader workers share them, and together give every
        token once an epoch. A packer carries its remainder, so that only each worker's last row may
        be short. The result's `state_dict` and `load_state_dict` resume at any row, and torchdata's
        `StatefulDataLoader` calls them in each worker.

        Raises `StreamtokError` for whatever the user can fix: now, or when the stream reaches it.
        """
        from .stream.dataset import TrainingStream

        return TrainingStream([*map(_identified, self.steps)], named_inputs(inputs), options)


def _identified(step: Step) -> Step:
    """Return the step or, for a transform without an id, one with its function's name as id.

    A stream's state knows the transform by that id.
    """
    if not isinstance(step, Transform) or step.transform_id:
        return step
    name = getattr(step.transform, "__qualname__", type(step.transform).__qualname__)
    return Transform.of(transform=step.transform, transform_id=name)
