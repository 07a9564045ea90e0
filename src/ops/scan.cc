#include "ops/scan.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include "base/text.h"
#include "ops/open_table.h"
#include "ops/scan_output.h"
#include "ops/scan_queue.h"
#include "ops/scan_text.h"
#include "store/arrow_result.h"
#include "table/arrow_schema.h"

namespace esker {
namespace {

Result<TablePtr> TravelTo(const TablePtr& table, std::string_view at) {
  if (at.empty()) return table;
  if (const auto version = ParseInteger(at)) return table->AtVersion(*version);
  return table->AtTime(ESKER_TRY(At("--at takes a version or a time", ParseInstant(at))));
}

/// A file's matching live rows, if the metadata proves their number.
std::optional<int64_t> ProvenCount(const DataFile& file, const Predicate& filter,
                                   const TableInfo& table) {
  const auto spec = table.specs.find(file.spec_id);
  if (!file.rows || spec == table.specs.end() ||
      MatchFile(filter, spec->second, file) != Matches::kAll) {
    return std::nullopt;
  }
  if (file.deletes.empty()) return file.rows;
  if (file.deletes.size() > 1 || file.deletes[0]->kind != DeleteKind::kVector) return std::nullopt;
  return *file.rows - file.deletes[0]->rows;
}

Result<void> Drain(Context& context, ScanQueue& queue,
                   const std::function<Result<void>(const ScanPiece&)>& take) {
  while (const std::optional<ScanPiece> piece = ESKER_TRY(queue.Next())) {
    ESKER_TRY(take(*piece));
    if (context.on_progress) context.on_progress(queue.ShareDone());
  }
  return {};
}

}  // namespace

class Scan::ArrowReader final : public arrow::RecordBatchReader {
 public:
  explicit ArrowReader(std::shared_ptr<Scan> scan)
      : scan_(std::move(scan)),
        schema_(ToArrowSchema(scan_->shown_)),
        queue_(scan_->context_, *scan_->reader_, scan_->files_,
               [this](const BatchPtr& batch) -> Result<ScanPiece> {
                 BatchPtr shown = ESKER_TRY(scan_->Show(batch));
                 return ScanPiece{.rows = batch->num_rows(), .batch = std::move(shown)};
               }) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(BatchPtr* batch) override {
    auto piece = queue_.Next();
    if (!piece) return ToArrow(std::move(piece).error());
    *batch = *piece ? std::move((*piece)->batch) : nullptr;
    if (*batch) scan_->rows_ += (*batch)->num_rows();
    if (scan_->context_.on_progress) scan_->context_.on_progress(queue_.ShareDone());
    return arrow::Status::OK();
  }

 private:
  std::shared_ptr<Scan> scan_;
  std::shared_ptr<arrow::Schema> schema_;
  ScanQueue queue_;
};

Json ToJson(const ScanReport& report) {
  return {{"rows", report.rows},
          {"files_read", report.files_read},
          {"row_groups_read", report.row_groups_read},
          {"bytes_read", report.bytes_read},
          {"store_requests", report.store_requests}};
}

Scan::Scan(Context& context)
    : context_(context),
      before_{.bytes_read = context.store().traffic().bytes_read,
              .store_requests = context.store().traffic().requests} {}

Result<std::shared_ptr<Scan>> Scan::Open(Context& context, const std::string& table,
                                         const ScanOptions& options) {
  std::shared_ptr<Scan> scan(new Scan(context));
  const TablePtr newest = ESKER_TRY(OpenTable(context, table));
  scan->table_ = ESKER_TRY(TravelTo(newest, Trim(options.at)));
  ESKER_TRY(scan->Plan(options));
  return scan;
}

std::shared_ptr<Scan> Scan::Again(Context& context) const {
  std::shared_ptr<Scan> scan(new Scan(context));
  scan->before_ = before_;
  scan->table_ = table_;
  scan->filter_ = filter_;
  scan->read_ = read_;
  scan->shown_ = shown_;
  scan->files_ = files_;
  return scan;
}

std::shared_ptr<arrow::Schema> Scan::schema() const { return ToArrowSchema(shown_); }

Result<void> Scan::Plan(const ScanOptions& options) {
  ESKER_TRY(PickColumns(options.columns));
  filter_ = ESKER_TRY(ParsePredicate(options.where, table_->info().shape.schema));
  const ListFilesOptions wanted{.filter = filter_, .stats_for = std::vector<int>{}};
  files_ = ESKER_TRY(table_->ListFiles(wanted)).files;
  return {};
}

Result<void> Scan::PickColumns(const std::vector<std::string>& names) {
  const TableInfo& table = table_->info();
  if (names.empty()) {
    read_ = shown_ = table.shape.schema;
    return {};
  }
  Schema known = table.shape.schema;
  std::ranges::copy(table.lineage_fields, std::back_inserter(known.fields));
  for (const std::string& name : names) {
    Field field = *ESKER_TRY(FindColumn(known, name, ErrorKind::kUsage));
    if (std::ranges::contains(shown_.fields, field.id, &Field::id)) {
      return Fail(ErrorKind::kUsage, "the column '{}' is asked for twice", name);
    }
    const Field& column = known.fields[FieldPath(known, field.id)[0]];
    if (!std::ranges::contains(read_.fields, column.id, &Field::id)) read_.fields.push_back(column);
    field.name = ColumnName(known, field.id);
    field.nullable |= field.id != column.id;
    shown_.fields.push_back(std::move(field));
  }
  return {};
}

void Scan::StartReader(Schema columns) {
  reader_ = TableReader::Make(table_->env().store, table_->info(),
                              {.schema = std::move(columns), .filter = filter_});
}

Result<BatchPtr> Scan::Show(const BatchPtr& batch) const {
  arrow::ArrayVector columns;
  for (size_t i = 0; i < shown_.fields.size(); ++i) {
    const Field& field = shown_.fields[i];
    const bool in_place = i < read_.fields.size() && read_.fields[i].id == field.id;
    auto column = in_place ? batch->column(i) : ESKER_TRY(ColumnById(*batch, read_, field.id));
    if (column->type_id() == arrow::Type::DICTIONARY) {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(*column);
      column = ESKER_TRY(FromArrow(arrow::compute::Take(*encoded.dictionary(), *encoded.indices()),
                                   ErrorKind::kCorrupt, field.name));
    }
    columns.push_back(std::move(column));
  }
  return arrow::RecordBatch::Make(ToArrowSchema(shown_), batch->num_rows(), std::move(columns));
}

Result<int64_t> Scan::Count() {
  std::erase_if(files_, [&](const DataFile& file) {
    const auto rows = ProvenCount(file, filter_, table_->info());
    rows_ += rows.value_or(0);
    return rows.has_value();
  });
  StartReader({});
  ScanQueue queue(context_, *reader_, files_,
                  [](const BatchPtr& batch) { return ScanPiece{.rows = batch->num_rows()}; });
  ESKER_TRY(Drain(context_, queue, [&](const ScanPiece& piece) -> Result<void> {
    rows_ += piece.rows;
    return {};
  }));
  return rows_;
}

Result<void> Scan::Write(RowFormat format, const ByteSink& sink) {
  if (format <= RowFormat::kJsonLines) return WriteText(format, sink);
  return WriteBinaryRows(*ToArrowReader(), format, sink);
}

Result<void> Scan::WriteText(RowFormat format, const ByteSink& sink) {
  const bool json = format == RowFormat::kJsonLines;
  const char separator = format == RowFormat::kTsv ? '\t' : ',';
  StartReader(read_);
  ScanQueue queue(context_, *reader_, files_, [&](const BatchPtr& batch) -> Result<ScanPiece> {
    const BatchPtr shown = ESKER_TRY(Show(batch));
    return ScanPiece{.rows = batch->num_rows(),
                     .text = json ? JsonRows(*shown, shown_) : CsvRows(*shown, shown_, separator)};
  });
  if (!json) ESKER_TRY(sink(CsvHeader(shown_, separator)));
  return Drain(context_, queue, [&](const ScanPiece& piece) {
    rows_ += piece.rows;
    return sink(piece.text);
  });
}

Result<void> Scan::WriteFile(const std::string& path) {
  const RowFormat format = ESKER_TRY(RowFormatOf(path));
  return ReplaceFile(context_.store(), path, table_->info(),
                     [&](const ByteSink& sink) { return Write(format, sink); });
}

std::shared_ptr<arrow::RecordBatchReader> Scan::ToArrowReader() {
  StartReader(read_);
  return std::make_shared<ArrowReader>(shared_from_this());
}

ScanReport Scan::Report() const {
  const StoreTraffic& shared = context_.store().traffic();
  ScanReport report{.rows = rows_,
                    .bytes_read = shared.bytes_read - before_.bytes_read,
                    .store_requests = shared.requests - before_.store_requests};
  // A catalog may hand out credentials, and so a store, for one table.
  if (const StoreTraffic& own = table_->env().store->traffic(); &own != &shared) {
    report.bytes_read += own.bytes_read;
    report.store_requests += own.requests;
  }
  if (reader_ != nullptr) {
    report.files_read = reader_->counts().files;
    report.row_groups_read = reader_->counts().row_groups;
  }
  return report;
}

}  // namespace esker
