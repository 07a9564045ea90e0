#include "input/text/blocks.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/transform.h>
#include <arrow/util/compression.h>
#include <iconv.h>
#include <simdjson.h>

#include <cstring>

#include "base/limits.h"
#include "store/arrow_file.h"
#include "store/arrow_result.h"

namespace esker::input {
namespace {

using StreamPtr = std::shared_ptr<arrow::io::InputStream>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Decompresses, and keeps its codec alive.
Result<StreamPtr> Decompressed(const StreamPtr& raw, arrow::Compression::type type,
                               const std::string& name) {
  const std::shared_ptr<arrow::util::Codec> codec =
      ESKER_TRY(FromArrow(arrow::util::Codec::Create(type), ErrorKind::kUnsupported, name));
  const StreamPtr stream = ESKER_TRY(FromArrow(
      arrow::io::CompressedInputStream::Make(codec.get(), raw), ErrorKind::kCorrupt, name));
  return StreamPtr(stream.get(), [stream, codec](auto*) {});
}

Result<StreamPtr> Decoded(StreamPtr bytes, const TextFile& text) {
  const iconv_t opened = iconv_open("UTF-8", text.encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    return Fail(ErrorKind::kUsage, "--encoding: '{}' is not a known encoding", text.encoding);
  }
  const std::shared_ptr<void> converter(opened, [](void* done) { iconv_close(done); });
  const Error invalid{ErrorKind::kInvalidInput,
                      std::format("{} is not valid {}", text.file.name, text.encoding)};
  auto decode = [converter, invalid, pending = std::string()](
                    const BufferPtr& more) mutable -> arrow::Result<BufferPtr> {
    pending.append(std::string_view(*more));
    std::string decoded(4 * pending.size(), '\0');
    char* in = pending.data();
    char* out = decoded.data();
    size_t in_left = pending.size();
    size_t out_left = decoded.size();
    if (iconv(converter.get(), &in, &in_left, &out, &out_left) == static_cast<size_t>(-1) &&
        (errno != EINVAL || more->size() == 0)) {
      return ToArrow(invalid);
    }
    pending.erase(0, pending.size() - in_left);
    decoded.resize(decoded.size() - out_left);
    return arrow::Buffer::FromString(std::move(decoded));
  };
  return std::make_shared<arrow::io::TransformInputStream>(std::move(bytes), std::move(decode));
}

Result<StreamPtr> OpenText(const TextFile& text) {
  const std::string& name = text.file.name;
  const auto object = ESKER_TRY(text.file.open(text.file.bytes));
  std::string magic(std::min<int64_t>(object->size(), 4), '\0');
  ESKER_TRY(object->ReadAt(0, magic));
  StreamPtr stream = ESKER_TRY(
      FromArrow(arrow::io::RandomAccessFile::GetStream(AsArrowFile(object), 0, object->size()),
                ErrorKind::kCorrupt, name));
  if (magic.starts_with("\x1F\x8B")) {
    stream = ESKER_TRY(Decompressed(stream, arrow::Compression::GZIP, name));
  } else if (magic == "\x28\xB5\x2F\xFD") {
    stream = ESKER_TRY(Decompressed(stream, arrow::Compression::ZSTD, name));
  } else if (magic == "PK\3\4") {
    return Fail(ErrorKind::kInvalidInput,
                "{} is a zip archive or a workbook; unpack it, or save it as CSV", name);
  }
  return text.encoding.empty() ? stream : Decoded(stream, text);
}

}  // namespace

size_t CutAtLastLine(std::string_view text) { return text.find_last_of("\r\n") + 1; }

std::string TextFile::Describe(int64_t offset) const {
  const auto stream = OpenText(*this);
  if (!stream) return file.name;
  int64_t line = 1;
  char last = 0;
  while (offset > 0) {
    const auto bytes = (*stream)->Read(std::min(offset, kMiB));
    if (!bytes.ok()) return file.name;
    if ((*bytes)->size() == 0) break;
    for (const char byte : std::string_view(**bytes)) {
      line += byte == '\r' || (byte == '\n' && last != '\r') ? 1 : 0;
      last = byte;
    }
    offset -= (*bytes)->size();
  }
  return std::format("{}, line {}", file.name, line);
}

std::unexpected<Error> TextFile::FailAt(int64_t offset, Error error) const {
  error.message.insert(0, Describe(offset) + ": ");
  return std::unexpected(std::move(error));
}

std::unexpected<Error> TextFile::FailAt(int64_t offset, std::string message) const {
  return FailAt(offset, Error{ErrorKind::kInvalidInput, std::move(message)});
}

Result<std::shared_ptr<BlockReader>> BlockReader::Open(TextFile text, RowCutter cut,
                                                       int64_t block_bytes, int64_t start) {
  auto reader = std::make_shared<BlockReader>();
  reader->stream_ = ESKER_TRY(OpenText(text));
  reader->text_ = std::move(text);
  reader->cut_ = std::move(cut);
  reader->block_bytes_ = block_bytes;

  std::string& head = reader->carried_;
  head.resize(std::max<size_t>(start, kByteOrderMark.size()));
  head.resize(ESKER_TRY(reader->Fill(head.data(), std::ssize(head))));
  if (start == 0 && head == kByteOrderMark) start = std::ssize(head);
  head.erase(0, start);
  reader->offset_ = start;
  return reader;
}

Result<int64_t> BlockReader::Fill(char* out, int64_t bytes) {
  int64_t filled = 0;
  while (stream_ != nullptr && filled < bytes) {
    const int64_t got = ESKER_TRY(FromArrow(stream_->Read(bytes - filled, out + filled),
                                            ErrorKind::kCorrupt, text_.file.name));
    if (got == 0) stream_.reset();
    filled += got;
  }
  return filled;
}

Result<std::optional<Block>> BlockReader::Cut() {
  while (stream_ != nullptr || !carried_.empty()) {
    const int64_t carried = std::ssize(carried_);
    if (carried > kMaxRowBytes) {
      return text_.FailAt(offset_,
                          {ErrorKind::kLimitExceeded,
                           std::format("the row is longer than {}, or a quote is left open",
                                       FormatBytes(kMaxRowBytes))});
    }
    const int64_t more = std::max(block_bytes_, std::min(carried, kMaxRowBytes + 1 - carried));
    const BufferPtr buffer =
        ESKER_TRY(FromArrow(arrow::AllocateBuffer(carried + more + 1 + kBlockPadding),
                            ErrorKind::kLimitExceeded, text_.file.name));
    char* data = buffer->mutable_data_as<char>();
    std::ranges::copy(carried_, data);
    int64_t size = carried + ESKER_TRY(Fill(data + carried, more));
    if (stream_ == nullptr) data[size++] = '\n';
    std::memset(data + size, 0, kBlockPadding);

    const std::string_view text(data, size);
    const size_t whole = stream_ == nullptr ? text.size() : cut_(text);
    carried_ = text.substr(whole);
    if (whole == 0) continue;
    return Block{buffer, text.substr(0, whole), std::exchange(offset_, offset_ + whole)};
  }
  return std::nullopt;
}

Result<std::optional<Block>> BlockReader::Next() {
  std::unique_lock lock(mutex_);
  if (failure_) return std::unexpected(*failure_);
  auto block = Cut();
  if (!block) failure_ = block.error();
  lock.unlock();
  if (block && *block) ESKER_TRY(CheckUtf8(**block));
  return block;
}

bool BlockReader::finished() const {
  const std::scoped_lock lock(mutex_);
  return stream_ == nullptr && carried_.empty();
}

Result<void> BlockReader::CheckUtf8(const Block& block) const {
  if (simdjson::validate_utf8(block.text)) return {};
  size_t line = 0;
  while (true) {
    const size_t end = block.text.find_first_of("\r\n", line);
    if (!simdjson::validate_utf8(block.text.substr(line, end - line))) break;
    line = end + 1;
  }
  return text_.FailAt(block.offset + static_cast<int64_t>(line),
                      "the text is not UTF-8; name its encoding, as in --encoding windows-1252 or "
                      "--encoding utf-16");
}

}  // namespace esker::input
