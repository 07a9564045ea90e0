#include "store/arrow_file.h"

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/future.h>

#include <algorithm>

#include "store/arrow_result.h"

namespace esker {
namespace {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

class ArrowFile final : public arrow::io::RandomAccessFile {
 public:
  ArrowFile(std::shared_ptr<ObjectReader> reader, arrow::MemoryPool* pool)
      : reader_(std::move(reader)), pool_(pool) {}

  arrow::Status Close() override {
    closed_ = true;
    return arrow::Status::OK();
  }
  [[nodiscard]] bool closed() const override { return closed_; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return reader_->size(); }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Read(int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(length, ReadAt(position_, length, true, out));
    position_ += length;
    return length;
  }
  arrow::Result<BufferPointer> Read(int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, length, true));
    position_ += buffer->size();
    return buffer;
  }

  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t length, bool allow_short,
                                void* out) override {
    ARROW_ASSIGN_OR_RAISE(length, Available(offset, length, allow_short));
    if (length == 0) return 0;
    ARROW_RETURN_NOT_OK(
        ToArrow(reader_->ReadAt(offset, {static_cast<char*>(out), static_cast<size_t>(length)})));
    return length;
  }
  arrow::Result<BufferPointer> ReadAt(int64_t offset, int64_t length, bool allow_short) override {
    ARROW_ASSIGN_OR_RAISE(length, Available(offset, length, allow_short));
    ARROW_ASSIGN_OR_RAISE(BufferPointer buffer, arrow::AllocateBuffer(length, pool_));
    ARROW_RETURN_NOT_OK(ReadAt(offset, length, true, buffer->mutable_data()));
    return buffer;
  }
  arrow::Result<int64_t> ReadAt(int64_t offset, int64_t length, void* out) override {
    return ReadAt(offset, length, true, out);
  }
  arrow::Result<BufferPointer> ReadAt(int64_t offset, int64_t length) override {
    return ReadAt(offset, length, true);
  }

  arrow::Future<BufferPointer> ReadAsync(const arrow::io::IOContext&, int64_t offset,
                                         int64_t length, bool allow_short) override {
    return arrow::Future<BufferPointer>::MakeFinished(ReadAt(offset, length, allow_short));
  }
  arrow::Future<BufferPointer> ReadAsync(const arrow::io::IOContext& context, int64_t offset,
                                         int64_t length) override {
    return ReadAsync(context, offset, length, true);
  }

  arrow::Status WillNeed(const std::vector<arrow::io::ReadRange>& ranges) override {
    std::vector<ByteRange> wanted;
    wanted.reserve(ranges.size());
    for (const auto& range : ranges) wanted.push_back({range.offset, range.length});
    reader_->WillRead(wanted);
    return arrow::Status::OK();
  }

 private:
  /// How much of the range exists. Checked first, so a damaged length allocates nothing.
  [[nodiscard]] arrow::Result<int64_t> Available(int64_t offset, int64_t length,
                                                 bool allow_short) const {
    const int64_t size = reader_->size();
    if (offset < 0 || length < 0 || offset > size || (!allow_short && length > size - offset)) {
      return arrow::Status::IOError("a file of ", size, " bytes has no ", length, " bytes at ",
                                    offset);
    }
    return std::min(length, size - offset);
  }

  std::shared_ptr<ObjectReader> reader_;
  arrow::MemoryPool* pool_;
  int64_t position_ = 0;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<arrow::io::RandomAccessFile> AsArrowFile(std::shared_ptr<ObjectReader> reader,
                                                         arrow::MemoryPool* pool) {
  return std::make_shared<ArrowFile>(std::move(reader),
                                     pool != nullptr ? pool : arrow::default_memory_pool());
}

}  // namespace esker
