#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "esker/esker.h"
#include "ops/export.h"
#include "ops/optimize.h"
#include "ops/scan.h"
#include "store/arrow_result.h"

namespace esker::api {
namespace {

/// Runs `work` in a new context, which lasts for as long as `work` shares it.
template <typename Work>
auto InContext(const Options& options, const Work& work) {
  using Returned = decltype(work(std::shared_ptr<Context>()));
  return Catching(ErrorKind::kUnavailable, "esker", [&]() -> Returned {
    Settings settings{
        .threads = options.threads, .cache = options.cache, .catalog = options.catalog};
    settings.memory_bytes = options.memory_bytes.value_or(settings.memory_bytes);
    if (settings.memory_bytes < 16 * kMiB || options.threads.value_or(1) < 1) {
      return Fail(ErrorKind::kUsage, "give at least 16 MB of memory and one thread");
    }
    const std::shared_ptr<Context> context = ESKER_TRY(Context::Make(std::move(settings)));
    context->stop = options.stop;
    return work(context);
  });
}

Result<LayoutRequest> LayoutOf(const std::string& plan) {
  return plan.empty() ? LayoutRequest() : ParseLayout({.plan_text = plan});
}

template <typename Rows>
Result<Report> ExportRows(const Rows& rows, const ExportRequest& request, const Options& options) {
  return InContext(options, [&](const std::shared_ptr<Context>& context) -> Result<Report> {
    ExportOptions wanted{
        .to = request.to, .new_table = {request.format}, .batch_id = request.batch_id};
    wanted.layout = ESKER_TRY(LayoutOf(request.plan));
    const ExportReport done = ESKER_TRY(esker::Export(*context, rows, wanted));
    return Report{done.rows, done.files_added, done.files_removed, context->TakeWarnings()};
  });
}

/// Members end in reverse, so the context outlasts the reader.
struct OpenScan {
  std::shared_ptr<Context> context;
  std::shared_ptr<arrow::RecordBatchReader> reader;
};

}  // namespace

Result<Report> Export(const std::vector<std::string>& inputs, const ExportRequest& request,
                      const Options& options) {
  if (inputs.empty()) return Fail(ErrorKind::kUsage, "there is no input to export");
  return ExportRows(inputs, request, options);
}

Result<Report> Export(ArrowArrayStream& rows, const ExportRequest& request,
                      const Options& options) {
  const auto reader = ESKER_TRY(FromArrow(arrow::ImportRecordBatchReader(&rows),
                                          ErrorKind::kInvalidInput, "the Arrow stream"));
  return ExportRows(reader, request, options);
}

Result<Report> Optimize(const OptimizeRequest& request, const Options& options) {
  return InContext(options, [&](const std::shared_ptr<Context>& context) -> Result<Report> {
    OptimizeOptions wanted{.where = request.where};
    wanted.layout = ESKER_TRY(LayoutOf(request.plan));
    const TablePtr table = ESKER_TRY(OpenTable(*context, request.table));
    const OptimizeReport done = ESKER_TRY(esker::Optimize(*context, table, wanted));
    if (done.failure) return std::unexpected(*done.failure);
    return Report{done.rows, done.files_added, done.files_removed, context->TakeWarnings()};
  });
}

Result<void> Scan(const ScanRequest& request, ArrowArrayStream& rows, const Options& options) {
  return InContext(options, [&](const std::shared_ptr<Context>& context) -> Result<void> {
    const ScanOptions wanted{request.where, request.columns, request.at};
    const auto scan = ESKER_TRY(esker::Scan::Open(*context, request.table, wanted));
    const auto open = std::make_shared<OpenScan>(context, scan->ToArrowReader());
    return FromArrow(arrow::ExportRecordBatchReader({open, open->reader.get()}, &rows),
                     ErrorKind::kUnsupported, request.table);
  });
}

}  // namespace esker::api
