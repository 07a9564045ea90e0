#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/result.h"
#include "engine/rows/rows.h"
#include "engine/rows/text_column.h"

namespace esker {

/// Copies chosen rows out of batches into a batch that owns its memory. Safe to share between
/// threads; the batches must outlive it.
class Gatherer {
 public:
  /// About `rows` rows will be taken in all. There is at least one batch.
  Gatherer(const std::vector<BatchPtr>& batches, size_t rows);

  [[nodiscard]] Result<BatchPtr> Take(RowSpan rows) const;

 private:
  struct Column {
    std::shared_ptr<arrow::Field> field;  ///< Never a dictionary's type.
    Parts parts;
    std::optional<TextColumn> text;
  };

  std::vector<Column> columns_;
};

}  // namespace esker
