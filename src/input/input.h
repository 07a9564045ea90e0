#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/thread_pool.h"
#include "engine/read/parquet_file.h"
#include "engine/split.h"
#include "store/store.h"
#include "table/schema.h"

namespace esker {

/// What only the user can settle about the input.
struct InputHints {
  AllowedLoss allowed_loss;
};

struct InputOptions {
  InputHints hints;

  /// Columns whose type the plan declares, matched by name ignoring case. Text is parsed as that
  /// type; typed input is converted to it exactly, or refused.
  std::vector<Field> declared;

  /// The columns of the table appended to. Text takes their types where its values fit them, and a
  /// wider type where they do not.
  std::vector<Field> existing;

  /// The column that must be a date or a time, if one is named, even where it holds epoch numbers
  /// or text.
  std::string time_column;

  /// Whether the target can store nanosecond timestamps; see ParquetOptions.
  bool keep_nanoseconds = false;
};

/// Rows from outside, under one schema.
class Input {
 public:
  virtual ~Input() = default;

  /// The union of every file's columns, with ids from AssignFieldIds.
  [[nodiscard]] virtual const Schema& schema() const = 0;

  /// All the rows, as batches of schema(). It may be called again, unless the rows come from a
  /// stream that cannot be rewound, which then fails with kInvalidInput.
  [[nodiscard]] virtual Result<std::vector<Split>> Splits() = 0;

  /// Types of text are guessed from its beginning. Call this after a split has failed: true means
  /// that later rows disproved the guess, that schema() now fits them all, and that the work should
  /// start over.
  [[nodiscard]] virtual Result<bool> Reconsider() { return false; }

  /// What the user should know about how it was read, such as a title line that was skipped.
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
};

/// Parquet, CSV, JSON Lines and Arrow IPC: files, folders of them, or "-" for standard input.
Result<std::unique_ptr<Input>> OpenInput(std::shared_ptr<Store> store, ThreadPool& pool,
                                         const std::vector<std::string>& locations,
                                         const InputOptions& options);

/// Any Arrow stream, converted exactly to our types.
Result<std::unique_ptr<Input>> OpenInput(std::shared_ptr<arrow::RecordBatchReader> reader,
                                         const InputOptions& options);

}  // namespace esker
