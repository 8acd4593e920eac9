"""One selection, from its first message to its reply. Knows no transport."""

from dataclasses import replace
from typing import Any

from querypick import features
from querypick.server.admission import Claim
from querypick.server.capacity import Capacity
from querypick.server.inputs import DenseInput, SparseInput, TableInput
from querypick.server.options import Options
from querypick.server.reply import Reply
from querypick.server.settings import Settings
from querypick.server.upload import Upload, check_limit
from querypick.strategies import Query, Run, estimate_bytes, select
from querypick.v1 import sizes
from querypick.v1.errors import exhausted, invalid
from querypick.v1.service_pb2 import Chunk, SelectQueriesRequest
from querypick.v1.sizes import MIB
from querypick.v1.tables import decode_table

# A call is small if it is under all of these: about a tenth of a second's work with the default strategy.
_SMALL_CELLS = 1_000_000
_SMALL_ROW_PAIRS = 5_000_000
_SMALL_TABLE_BYTES = MIB


class Job:
    """Call `add` for the request and each chunk, then `finish`, then `run`."""

    def __init__(
        self,
        request: SelectQueriesRequest,
        settings: Settings,
        capacity: Capacity,
        embedder: features.Embedder | None,
    ) -> None:
        self._settings, self._capacity, self._embedder = settings, capacity, embedder
        self.options = Options.read(request, settings)
        self.upload = Upload(request, settings)
        self.claim = self._estimate()

    def add(self, part: SelectQueriesRequest | Chunk) -> None:
        """Take more data, and bring `claim` up to date."""
        before = self._extent()
        self.upload.add(part)
        if self._extent() != before:
            self.claim = self._estimate()

    def finish(self) -> None:
        """Raise if the upload is not whole."""
        self.upload.check_whole()

    def reply_bytes(self) -> int:
        """About how large a unary reply would be."""
        upload, options = self.upload, self.options
        falls_back = options.strategy.needs_model and not upload.has_model  # to `auto`, which gives masses
        masses = upload.class_count + 2 if options.strategy.gives_masses or falls_back else 0
        pool = sizes.pool_row_bytes(masses, score_pool=options.score_pool, signals=options.signals)
        return self._batch_size * (sizes.pick_bytes(masses) + upload.longest_id) + upload.rows * pool

    def run(self, run: Run) -> Reply:
        """Do the work. This blocks."""
        classes = self.upload.classes()
        query = self._query(classes)
        if not self._tables():
            return Reply(select(query, run), classes, self.upload.ids)
        read = self._featurize(run)
        query = replace(query, unlabeled=read.unlabeled, labeled=read.labeled, scaling="none")
        result = select(query, run)
        result = replace(result, scaling=read.scaling, warnings=[*read.warnings, *result.warnings])
        return Reply(result, classes, self.upload.ids, read.columns)

    @property
    def _batch_size(self) -> int:
        return min(self.options.batch_size, self.upload.rows)

    def _tables(self) -> list[TableInput]:
        return [source for source in self.upload.inputs.values() if isinstance(source, TableInput)]

    def _extent(self) -> tuple[int, int]:
        return self.upload.memory, self.upload.class_count

    def _estimate(self) -> Claim:
        upload, strategy, tables = self.upload, self.options.strategy, self._tables()
        check_limit(self._settings, "max_batch_size", self._batch_size, "batch_size asks for {} rows")
        rows, columns = upload.rows + upload.labeled_rows, self._engine_columns()
        table_bytes = sum(table.wire_bytes for table in tables)
        memory = upload.memory + 2 * self.reply_bytes()
        memory += estimate_bytes(
            strategy, upload.rows, upload.labeled_rows, columns, upload.class_count, self._batch_size
        )
        memory += self._float32_copy_bytes()
        if tables:
            memory += features.estimate_bytes(rows, tables[0].shape[1], table_bytes, tables[0].string_columns)
        if memory > self._capacity.large_memory:
            raise exhausted(
                "max_memory_mb",
                f"this call needs about {memory // MIB + 1:,} MiB, but one call may use at most "
                f"{self._capacity.large_memory // MIB:,}; send fewer rows or columns, or raise the limit",
            )
        large = (
            memory > self._capacity.reserve
            or rows * max(columns, upload.class_count) > _SMALL_CELLS
            or rows * (upload.labeled_rows + self._batch_size) > _SMALL_ROW_PAIRS
            or table_bytes > _SMALL_TABLE_BYTES
            or (self._embedder is not None and any(table.string_columns for table in tables))
        )
        return Claim(memory, large, strategy.name)

    def _float32_copy_bytes(self) -> int:
        """The engine rescales a dense float32 pool in place, and copies any other matrix."""
        pool = self.upload.inputs.get("unlabeled")
        if isinstance(pool, DenseInput):
            return pool.memory // 2 if pool.is_float64 else 0
        return pool.memory if isinstance(pool, SparseInput) else 0

    def _engine_columns(self) -> int:
        """The width of a dense pool that would cost the engine as much as this one."""
        pool = self.upload.inputs.get("unlabeled")
        if isinstance(pool, TableInput):
            return features.estimate_width(pool.shape[1], pool.string_columns)
        if isinstance(pool, SparseInput):
            return 2 * pool.stored // max(pool.shape[0], 1) + 1
        return pool.shape[1] if pool else 0

    def _query(self, classes: list[str]) -> Query:
        upload, options = self.upload, self.options
        matrices: dict[str, Any] = {
            field: source.value()
            for field, source in upload.inputs.items()
            if not isinstance(source, TableInput) and (source.shape[0] or field == "probabilities")
        }
        rows: dict[str, Any] = {
            field: numbers
            for field in ("exclude", "pending", "previous_predictions")
            if (numbers := upload.numbers(field)) is not None
        }
        return Query(
            **matrices,
            **rows,
            labels=upload.labels(classes),
            class_count=len(classes),
            strategy=options.strategy,
            batch_size=options.batch_size,
            classifier=options.classifier,
            scaling=options.scaling,
            score_pool=options.score_pool,
            signals=options.signals,
            overwrite_features=True,
        )

    def _featurize(self, run: Run) -> features.Featurized:
        pool, labeled = self.upload.inputs.get("unlabeled"), self.upload.inputs.get("labeled")
        if not isinstance(pool, TableInput) or (
            labeled and labeled.shape[0] and type(labeled) is not TableInput
        ):
            raise invalid("labeled", "must be a table if `unlabeled` is one, and a matrix if that is")
        has_labeled = isinstance(labeled, TableInput) and labeled.shape[0]
        return features.featurize(
            self._decode(pool),
            self._decode(labeled) if has_labeled and isinstance(labeled, TableInput) else None,
            overrides=self.options.column_types,
            embedder=self._embedder,
            scaling=self.options.scaling,
            run=run,
        )

    def _decode(self, table: TableInput) -> Any:
        features.check_width(table.shape[1])
        try:
            frame = decode_table(table.parts, table.field)
        except ValueError as error:
            raise invalid(table.field, str(error).removeprefix(f"{table.field}: ")) from None
        table.parts.clear()
        return frame
