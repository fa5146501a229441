"""Chooses the columns to read from each input, and adds those that are computed from them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from ..adapters.arrays import bytes_array
from ..adapters.text_arrays import is_text
from ..options import as_names, listed
from ..pipeline.rows import SOURCE_FILE, SOURCE_ROW
from .arrays import integer_array
from .features import carried_features
from .interface import BadFileError, InputFile, Layout, Section
from .names import NameIndex, find_name
from .options import CarryOptions, ReadOptions
from .paths import ColumnIndex, leaves, root_of, without
from .schemas import STORED, plain_type
from .template import Template, fill, parse_template

ORIGIN_TYPES = {SOURCE_FILE: pa.string(), SOURCE_ROW: pa.int64()}


@dataclass(frozen=True)
class Selection:
    """Which columns a job encodes, carries to its output, or reads only for a step."""

    read: ReadOptions = field(default_factory=ReadOptions)
    others: CarryOptions = field(default_factory=CarryOptions)
    carry: bool = False  # whether any other column is wanted
    replaced: tuple[str, ...] = ()  # columns that the job makes anew
    origins: tuple[str, ...] = ()  # those of `ORIGIN_TYPES` to add to the carried columns
    # The type of each carried column, once all inputs have been looked at.
    types: Mapping[str, pa.DataType] = field(default_factory=dict)
    reads: tuple[str, ...] = ()  # columns that steps read, whether carried or not
    needs: tuple[str, ...] = ()  # those of them that some input must have
    structured: bool = False  # whether the column to encode may hold any value

    def __post_init__(self) -> None:
        """Add `source_file` to the columns that are read, if the template names it."""
        if any(name == SOURCE_FILE for _, name in self.template):
            vars(self).update(reads=tuple(dict.fromkeys((*self.reads, SOURCE_FILE))))

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """The names, in batches, of the column to encode and of its pair, if there is one."""
        pair = self.others.pair_column
        return (self.read.column,) if pair is None else (self.read.column, pair)

    @cached_property
    def template(self) -> Template:
        """The parsed `template` option, or (). A kept column is spelled as in `keep`."""
        if self.read.template is None:
            return ()
        pieces, kept = parse_template(self.read.template), NameIndex(self.kept_others)
        return [(literal, name and (kept.find(name) or name)) for literal, name in pieces]

    @cached_property
    def plain_texts(self) -> tuple[str, ...]:
        """The text columns that are read from an input, and not built by the template."""
        return self.texts if self.read.template is None else self.texts[1:]

    @cached_property
    def strict_texts(self) -> tuple[str, ...]:
        """The `plain_texts` that must hold strings, and not lists or structs."""
        return self.texts[1:] if self.structured else self.plain_texts

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The input columns that the texts are read or built from.

        A template's `source_file` is left out, unless the template names nothing else.
        """
        names = [name for _, name in self.template if name is not None]
        names = [name for name in names if name != SOURCE_FILE] or names  # an input may lack that
        return tuple(dict.fromkeys([*names, *self.plain_texts]))

    @cached_property
    def keep(self) -> tuple[str, ...]:
        """The names in the `keep` option."""
        return as_names(self.others.keep)

    @cached_property
    def drop(self) -> tuple[str, ...]:
        """The names in the `drop` option, or none if no column is carried anyway."""
        return self.asked_drop if self.carry else ()

    @cached_property
    def asked_drop(self) -> tuple[str, ...]:
        """The names in `drop`, even if no column is carried."""
        return as_names(self.others.drop)

    @cached_property
    def kept_texts(self) -> list[str]:
        """The text columns that `keep` names, and so are stored too; none unless `carry` is set."""
        return [name for name in self.texts if self.carry and find_name(name, self.keep)]

    @cached_property
    def kept_others(self) -> list[str]:
        """The names in `keep` that are neither texts nor origin fields; none without `carry`."""
        texts = self.texts
        names = [name for name in self.keep if self.carry and name not in self.origins]
        return [name for name in names if not find_name(name, texts)]

    @cached_property
    def numbers_rows(self) -> bool:
        """Whether readers must count rows, for the `source_row` field."""
        return SOURCE_ROW in self.origins

    def finish(
        self, table: pa.Table, file: InputFile, rows: Callable[[], NDArray[Any]]
    ) -> pa.Table:
        """Return a table that was read from `file`, with the computed columns added.

        Those are the template's text, the origin fields, and nulls for any of `reads` that the file
        lacks, or its path for `source_file`. `rows` returns each row's number in the file.
        """
        if not (self.read.template or self.origins or self.reads):
            return table
        columns = dict(zip(table.schema.names, table.columns, strict=True))
        for name in self.reads:
            if name not in columns:
                nulls, found = pa.nulls(table.num_rows), find_name(name, columns)
                columns |= {name: columns[found] if found else nulls, STORED + name: nulls}
        if SOURCE_FILE in (*self.origins, *self.reads):
            path = bytes_array([file.url.encode(errors="backslashreplace")]).cast(pa.string())[0]
            own = columns.get(SOURCE_FILE)
            if SOURCE_FILE in self.origins or own is None or own.type == pa.null():
                columns[SOURCE_FILE] = pa.repeat(path, table.num_rows)
            elif file.kind == "jsonl":  # where any object may lack the field
                columns[SOURCE_FILE] = own.cast(pa.string()).fill_null(path)
            if SOURCE_FILE in self.origins:
                columns.pop(STORED + SOURCE_FILE, None)
        if self.numbers_rows:
            columns[SOURCE_ROW] = integer_array(rows())
            columns.pop(STORED + SOURCE_ROW, None)
        if self.read.template:
            columns[self.read.column] = fill(self.template, pa.table(columns))
            columns.pop(STORED + self.read.column, None)
        return pa.Table.from_arrays(list(columns.values()), list(columns))

    def layout(self, schema: pa.Schema, sections: list[Section]) -> Layout:
        """Return the layout of an input with this schema: which columns to read and to carry.

        Raises `BadFileError` if a text column is missing, or a name is ambiguous.
        """
        index, counts = ColumnIndex(schema), Counter(schema.names)
        sources = {self._find_source(name, index, schema): name for name in self.sources}
        if len(sources) < len(self.sources):
            raise BadFileError(f"{listed(self.sources)} name one column twice: write it one way")
        dropped = {name: index.find_all(name) for name in self.asked_drop}
        if self.kept_others:
            carried = self._kept(index, sources)
        else:
            carried = self._others(index, counts, [*sources, *chain(*dropped.values())])
        columns = sources | {path: column.name for path, column in carried.items()}
        for name in self.reads:
            if (path := index.find(name)) is not None and name not in self.texts:
                columns.setdefault(path, name)
        for path in columns:
            if counts[root := root_of(path, counts)] > 1:
                raise BadFileError(f"two columns are named {root!r}: rename one, or drop them")
        metadata = carried_features(schema, carried)
        # Stored columns keep the input's order, and a text that the template builds comes first.
        places = {name: path for path, name in sources.items() if name in self.plain_texts}
        positions = {name: at for at, name in enumerate(counts)}
        kinds = {
            name: plain_type(index.types[path])
            for name, path in places.items()
            if name not in self.strict_texts
        }
        ordered = [
            (places.get(name), pa.field(name, kinds.get(name, pa.string())))
            for name in self.kept_texts
        ]
        ordered += carried.items()
        ordered.sort(
            key=lambda pair: -1 if pair[0] is None else positions[root_of(pair[0], counts)]
        )
        kept = pa.schema([column for _, column in ordered], metadata)
        present = [*index.types, *self.kept_texts]
        return Layout(sections, columns, kept, present, tuple(filter(dropped.get, dropped)))

    def _kept(self, index: ColumnIndex, sources: dict[str, str]) -> dict[str, pa.Field]:
        """Return the output field of each of `kept_others` that the input has, by its path there.

        `sources` maps the path of each source of text to our name for it. A column that is read as
        a source under another name is left out.
        """
        found = {index.find(name): name for name in self.kept_others}
        return {
            path: pa.field(name, plain_type(index.types[path]))
            for path, name in found.items()
            if path is not None and sources.get(path, name) == name
        }

    def _others(
        self, index: ColumnIndex, names: Mapping[str, int], unwanted: list[str]
    ) -> dict[str, pa.Field]:
        """Return by name the output field of each input column to carry, if `keep` chooses none.

        That is each of the top-level `names` that the job does not make anew, without the
        `unwanted` columns and struct members. There are none unless `carry` is set.
        """
        removed: dict[str, list[list[str]]] = defaultdict(list)
        for path in unwanted:
            removed[root_of(path, names)].append([] if path in names else path.split(".")[1:])
        made = {*self.replaced, *self.origins, *self.texts}
        others = [name for name in names if self.carry and name not in made]
        left = {name: without(index.types[name], removed[name]) for name in others}
        return {
            name: pa.field(name, plain_type(kind))
            for name, kind in left.items()
            if kind is not None
        }

    def _find_source(self, name: str, index: ColumnIndex, schema: pa.Schema) -> str:
        """Return the input's spelling of the column `name`, which a text is read or built from.

        Raises `BadFileError` if it is missing, is nested but named by the template, or is not text
        where text is needed.
        """
        found = index.find(name)
        if name not in self.plain_texts:
            if found is not None and not index.types[found].num_fields:
                return found
            fault = f"there is no column {name!r}" if found is None else f"{found!r} is nested"
            usable = [path for path, kind in leaves(schema) if not kind.num_fields]
            raise BadFileError(f"{fault}. The template can name these: {listed(usable)}")
        if found is not None and (name not in self.strict_texts or is_text(index.types[found])):
            return found
        fault = f"there is no column {name!r}" if found is None else f"{found!r} is not text"
        if name not in self.strict_texts:
            raise BadFileError(f"{fault}. Set column to one of these: {listed(schema.names)}")
        if texts := [path for path, kind in leaves(schema) if is_text(kind)]:
            raise BadFileError(f"{fault}. Set column to one of the text columns: {listed(texts)}")
        raise BadFileError(f"{fault}, and no column holds text. It has: {listed(schema.names)}")
