#include "ops/export.h"

#include <algorithm>

#include "base/telemetry.h"
#include "base/text.h"
#include "ops/replace_where.h"
#include "ops/row_fingerprint.h"
#include "ops/table_input.h"
#include "ops/trace_table.h"
#include "ops/write_rows.h"
#include "table/commit.h"

namespace esker {
namespace {

/// Times that the rows are written anew because another writer changed the columns meanwhile.
constexpr int kMostRestarts = 10;
constexpr size_t kLongestBatchId = 200;
constexpr int64_t kManyFiles = 1000;

bool StoresNanoseconds(const Table& table) {
  bool found = false;
  if (table.info().exists) {
    ForEachField(table.info().shape.schema, [&](const Field& field) {
      found |= field.type.id == TypeId::kTimestampNs || field.type.id == TypeId::kTimestampTzNs;
    });
    return found;
  }
  const auto stored = table.ProposeSchema({{{.name = "t", .type = {TypeId::kTimestampNs}}}});
  return stored && stored->fields[0].type.id == TypeId::kTimestampNs;
}

Result<InputOptions> InputOptionsFor(const Table& table, const ExportOptions& options) {
  const TableInfo& info = table.info();
  const StoragePlan& given = options.layout.plan;
  const StoragePlan plan = Inherit(given, PlanInForce(info, ESKER_TRY(StoredPlan(info))));
  InputOptions input{.hints = options.hints,
                     .existing = info.shape.schema.fields,
                     .keep_nanoseconds = StoresNanoseconds(table)};
  if (const PartitionPlan* partition = TimePartition(plan)) input.time_column = *partition->field;
  for (const PlanColumn& column : plan.columns.value_or(std::vector<PlanColumn>())) {
    // A stored declaration yields to the table, whose column may have been widened since.
    if (!given.columns && FindColumn(info.shape.schema, column.name, ErrorKind::kUsage)) continue;
    input.declared.push_back(ESKER_TRY(DeclaredField(column)));
  }
  return input;
}

/// One try at an export, on one version of the table and one guess at the input's types.
class Attempt {
 public:
  Attempt(Context& context, const TablePtr& table, Input& input, const ExportOptions& options)
      : context_(context), table_(table), input_(input), options_(options) {}

  Result<ExportReport> Run(Span& span) {
    const TableInfo& info = table_->info();
    const Operation operation = options_.replace_where ? Operation::kOverwrite : Operation::kAppend;
    ESKER_TRY(table_->CheckWritable(operation));
    layout_ = ESKER_TRY(ResolveLayout(context_, *table_, options_.layout, &input_.schema()));
    const TableShape& shape = layout_.shape;
    ExportReport report{.table = table_,
                        .partition_spec = DescribeSpec(shape.spec, shape.schema),
                        .sort_order = DescribeOrder(layout_.order, shape.schema)};
    TraceLayout(info, layout_, span);
    report.already_committed = ESKER_TRY(IsRepeat());
    if (report.already_committed) return report;

    std::optional<Replacement> replacement;
    CommitOptions commit{.started_ms = context_.clock().NowMillis()};
    const std::optional<Change> configure = ConfigureChange(info, layout_);
    Change change = configure.value_or(Change{.shape = shape});
    change.operation = operation;
    if (options_.replace_where) {
      replacement = ESKER_TRY(Replacement::Plan(*table_, shape, *options_.replace_where));
      change.removed = replacement->removed();
      commit.still_valid = [&](const Table& newer) { return replacement->CheckUnchanged(newer); };
    }
    change.added = ESKER_TRY(Write());
    if (replacement) {
      const auto within = replacement->CheckInput(change.added);
      if (!within) DiscardFiles(*table_->env().store, change.added);
      ESKER_TRY(within);
    }
    if (options_.batch_id) change.batch = {*options_.batch_id, fingerprint_.value()};
    if (change.added.empty() && change.removed.empty() && !configure && !change.batch)
      return report;

    // Writing may have taken so long that the history no longer reaches back to our version. And
    // a catalog would put our plan over a newer one, with no conflict.
    if (info.exists) commit.known_version = table_->Refresh().value_or(nullptr);
    ExportReport written = report;
    Count(change, written);
    const Committed committed = ESKER_TRY(Commit(table_, std::move(change), commit));
    if (!committed.already_committed) report = std::move(written);
    report.table = committed.table;
    report.already_committed = committed.already_committed;
    return report;
  }

  /// Whether a failure may have come from the rows themselves.
  [[nodiscard]] bool was_reading() const { return reading_; }

 private:
  Result<std::vector<Split>> OpenSplits() {
    reading_ = true;
    std::vector<Split> splits = ESKER_TRY(input_.Splits());
    if (options_.batch_id) fingerprint_.Watch(splits, input_.schema());
    return splits;
  }

  /// Reads the input once more, so that a reused id cannot silently drop other rows.
  Result<bool> IsRepeat() {
    if (!options_.batch_id || !table_->info().exists) return false;
    const std::optional<int64_t> committed = ESKER_TRY(table_->FindBatch(*options_.batch_id));
    if (!committed) return false;
    const std::vector<Split> splits = ESKER_TRY(OpenSplits());
    ESKER_TRY(context_.pool().ForEach(splits.size(), [&](size_t split) -> Result<void> {
      const BatchStream next = ESKER_TRY(splits[split].open());
      while (ESKER_TRY(next())) ESKER_TRY(context_.CheckStop());
      return {};
    }));
    reading_ = false;
    if (fingerprint_.value() == *committed) return true;
    return Fail(ErrorKind::kBatchMismatch,
                "the batch '{}' is already in {}, with other rows; give these a new --batch-id",
                *options_.batch_id, table_->info().name);
  }

  Result<std::vector<DataFile>> Write() {
    const Schema brought = WithIdsFrom(layout_.shape.schema, input_.schema());
    const PartitionPlan* partition = layout_.plan ? TimePartition(*layout_.plan) : nullptr;
    std::vector<DerivedColumn> derived = layout_.derived;
    for (DerivedColumn& column : derived) {
      // A column that the user brought and named is theirs: even a null in it is not changed.
      if (FindField(brought, column.column_id) != nullptr && partition != nullptr &&
          partition->column) {
        column.given = DerivedColumn::Given::kChecked;
      }
    }
    std::vector<Split> splits = ESKER_TRY(OpenSplits());
    auto files = WriteRows(context_, *table_, layout_, derived, input_.schema(), std::move(splits));
    reading_ = !files;
    return files;
  }

  void Count(const Change& change, ExportReport& report) const {
    report.files_added = std::ssize(change.added);
    report.files_removed = std::ssize(change.removed);
    for (const DataFile& file : change.added) {
      report.rows += *file.rows;
      report.bytes_added += file.bytes;
    }
    WarnOfTinyFiles(context_, report.partition_spec, report.files_added, report.bytes_added);
  }

  Context& context_;
  const TablePtr& table_;
  Input& input_;
  const ExportOptions& options_;
  TableLayout layout_;
  RowFingerprint fingerprint_;
  bool reading_ = false;
};

Result<ExportReport> ExportWithRestarts(Context& context, TablePtr table, Input& input,
                                        const ExportOptions& options, Span& span) {
  const auto& id = options.batch_id;
  if (id && (id->empty() || id->size() > kLongestBatchId || ShowJson(*id).contains("\uFFFD"))) {
    return Fail(ErrorKind::kUsage, "--batch-id takes 1 to {} bytes of UTF-8", kLongestBatchId);
  }
  TraceTable(context, *table, span);
  for (int restarts = 0;; ++restarts) {
    Attempt attempt(context, table, input, options);
    auto report = attempt.Run(span);
    if (report) {
      for (const std::string& warning : input.warnings()) context.Warn(warning);
      CountMetric("export_rows", static_cast<double>(report->rows),
                  {{"table", table->info().name}});
    }
    if (report || restarts == kMostRestarts) return report;
    ESKER_TRY(context.CheckStop());
    const ErrorKind kind = report.error().kind;
    if (attempt.was_reading()) {
      if (!ESKER_TRY(input.Reconsider())) return report;
      continue;
    }
    // A drift may be only that another writer created the table first, with a layout that we
    // inherit.
    const bool raced = kind == ErrorKind::kConflict ||
                       (kind == ErrorKind::kPartitionSpecDrift && !table->info().exists);
    if (!raced || options.replace_where) return report;
    table = ESKER_TRY(table->Refresh());
  }
}

template <typename Open>
Result<ExportReport> OpenAndExport(Context& context, const ExportOptions& options,
                                   const Open& open) {
  Span span("export");
  return span.Finish([&]() -> Result<ExportReport> {
    const TablePtr table = ESKER_TRY(OpenOrBeginTable(context, options.to, options.new_table));
    const std::unique_ptr<Input> input =
        ESKER_TRY(open(ESKER_TRY(InputOptionsFor(*table, options))));
    return ExportWithRestarts(context, table, *input, options, span);
  }());
}

}  // namespace

Result<Field> DeclaredField(const PlanColumn& column) {
  const bool is_json = column.type.kind == PlanTypeKind::kJson;
  const Type type = ESKER_TRY(ParseType(is_json ? "string" : FormatPlanType(column.type)));
  return Field{.name = column.name, .type = type, .nullable = column.nullable.value_or(true)};
}

void WarnOfTinyFiles(Context& context, std::string_view partitioning, int64_t files,
                     int64_t bytes) {
  if (files < kManyFiles || bytes / files >= kMiB) return;
  context.Warn(std::format(
      "{} makes {} tiny files, of {} on average; a coarser grain or fewer partition columns "
      "would read faster",
      partitioning, files, FormatBytes(bytes / files)));
}

Json ToJson(const ExportReport& report) {
  const TableInfo& table = report.table->info();
  return {{"table", table.name},
          {"format", table.format},
          {"version", table.version ? Json(*table.version) : Json()},
          {"partition_spec", report.partition_spec},
          {"sort_order", report.sort_order},
          {"rows", report.rows},
          {"files_added", report.files_added},
          {"files_removed", report.files_removed},
          {"bytes_added", report.bytes_added},
          {"already_committed", report.already_committed}};
}

Result<ExportReport> Export(Context& context, const std::vector<std::string>& inputs,
                            const ExportOptions& options) {
  return OpenAndExport(context, options, [&](const InputOptions& input) {
    return OpenAnyInput(context, inputs, input);
  });
}

Result<ExportReport> Export(Context& context, std::shared_ptr<arrow::RecordBatchReader> rows,
                            const ExportOptions& options) {
  return OpenAndExport(context, options, [&](const InputOptions& input) {
    return OpenInput(std::move(rows), input);
  });
}

Result<ExportReport> Export(Context& context, TablePtr table, Input& input,
                            const ExportOptions& options) {
  Span span("export");
  return span.Finish(ExportWithRestarts(context, std::move(table), input, options, span));
}

}  // namespace esker
