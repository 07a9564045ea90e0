#pragma once

#include <memory>
#include <string>
#include <vector>

#include "input/source.h"

namespace esker::input {

/// A source whose columns have types. Those that the plan declares otherwise, and a time column of
/// numbers or strings, are converted by the rules for text.
class TypedSource : public Source {
 public:
  /// `schema` has its ids.
  TypedSource(std::string name, Schema schema, SourceSetting setting);

  [[nodiscard]] const std::string& name() const final { return name_; }
  [[nodiscard]] std::string Describe(int64_t position) const final;
  [[nodiscard]] std::vector<Field> TypedColumns() const final;
  [[nodiscard]] bool Supplies(std::string_view column) const final;
  Result<bool> Observe(Guess& row, std::optional<int64_t> bytes, ThreadPool& pool) final;
  [[nodiscard]] Schema Columns(const Reading& row) const final;
  Result<std::vector<Split>> Splits(const ReadingPtr& row) final;

 protected:
  /// The rows in order, as batches of the schema. Where there are several splits, each knows its
  /// rows exactly.
  virtual Result<std::vector<Split>> RawSplits() = 0;

  /// For a source that can be read only once: its first batch, or null if it has none.
  virtual std::optional<BatchPtr> OnlyPeek() { return std::nullopt; }

  std::string name_;
  Schema schema_;
  SourceSetting setting_;

 private:
  void ObserveBatch(const arrow::RecordBatch& batch, int64_t first_row, Guess& row) const;

  Schema declared_;                ///< schema_, with what the plan declares.
  std::vector<int> through_text_;  ///< Positions of columns.
};

}  // namespace esker::input
