#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "input/input_file.h"

namespace esker::input {

/// Whole rows of valid UTF-8. It ends with a line end, and kBlockPadding readable bytes follow.
struct Block {
  std::shared_ptr<arrow::Buffer> owner;
  std::string_view text;
  int64_t offset = 0;  ///< In the file, once it is decompressed and decoded.
};

inline constexpr int64_t kBlockPadding = 64;

/// How many bytes at the start of `text`, which starts a row, are whole rows.
using RowCutter = std::function<size_t(std::string_view text)>;

size_t CutAtLastLine(std::string_view text);

/// A file of text, which may be compressed with gzip or zstd.
struct TextFile {
  InputFile file;
  std::string encoding;

  /// "a.csv, line 12", for a byte's offset. It reads the file up to there.
  [[nodiscard]] std::string Describe(int64_t offset) const;

  /// `error`, with the line of this byte before its message.
  [[nodiscard]] std::unexpected<Error> FailAt(int64_t offset, Error error) const;
  [[nodiscard]] std::unexpected<Error> FailAt(int64_t offset, std::string message) const;
};

/// Cuts a file into blocks, after any byte-order mark. Safe to share between threads.
class BlockReader {
 public:
  /// The first block starts at the offset `start`.
  static Result<std::shared_ptr<BlockReader>> Open(TextFile text, RowCutter cut,
                                                   int64_t block_bytes, int64_t start = 0);

  /// None at the end, and ever after.
  Result<std::optional<Block>> Next();

  /// Whether the last block has been handed out.
  [[nodiscard]] bool finished() const;

 private:
  Result<std::optional<Block>> Cut();
  Result<int64_t> Fill(char* out, int64_t bytes);
  [[nodiscard]] Result<void> CheckUtf8(const Block& block) const;

  TextFile text_;
  RowCutter cut_;
  int64_t block_bytes_ = 0;

  mutable std::mutex mutex_;
  std::shared_ptr<arrow::io::InputStream> stream_;  ///< Null once it has ended.
  std::optional<Error> failure_;
  std::string carried_;  ///< The start of a row, read with the block before.
  int64_t offset_ = 0;
};

}  // namespace esker::input
