#include "engine/read/positions.h"

#include <libdeflate.h>
#include <roaring/roaring.h>

#include <bit>
#include <cstring>
#include <optional>

#include "base/limits.h"

namespace esker {
namespace {

constexpr uint32_t kPortableMagic = 1681511377;
/// Delta's first form: bitmaps by index, each after its length.
constexpr uint32_t kIndexedMagic = 1681511376;

/// Takes a little-endian word off the front.
std::optional<uint32_t> TakeWord(std::string_view& bytes) {
  uint32_t word = 0;
  if (bytes.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

uint32_t BigEndianWord(std::string_view bytes) { return std::byteswap(*TakeWord(bytes)); }

void AppendBytes(std::string& out, auto number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

std::optional<std::string> IndexedAsPortable(std::string_view bytes) {
  const auto count = TakeWord(bytes);
  if (!count) return std::nullopt;
  std::string portable;
  AppendBytes(portable, uint64_t{*count});
  for (uint32_t key = 0; key < *count; ++key) {
    const auto size = TakeWord(bytes);
    if (!size || *size > bytes.size()) return std::nullopt;
    AppendBytes(portable, key);
    portable += bytes.substr(0, *size);
    bytes.remove_prefix(*size);
  }
  return portable;
}

Result<std::string> ReadFramed(Store& store, const DeleteFile& vector) {
  if (vector.vector_bytes > kMaxMetadataBytes) {
    return Fail(ErrorKind::kLimitExceeded, "{}: a deletion vector is larger than {}", vector.path,
                FormatBytes(kMaxMetadataBytes));
  }
  const auto file = ESKER_TRY(store.Open(vector.path, vector.bytes));
  if (vector.offset < 0 || vector.vector_bytes < 0 ||
      vector.offset > file->size() - vector.vector_bytes - 8) {
    return Fail(ErrorKind::kCorrupt, "{} ends before its deletion vector does", vector.path);
  }
  std::string frame(vector.vector_bytes + 8, '\0');
  ESKER_TRY(file->ReadAt(vector.offset, frame));
  std::string body = frame.substr(4, vector.vector_bytes);
  if (BigEndianWord(frame) != body.size() ||
      BigEndianWord(std::string_view(frame).substr(4 + body.size())) !=
          libdeflate_crc32(0, body.data(), body.size())) {
    return Fail(ErrorKind::kCorrupt, "{}: the deletion vector at byte {} fails its checksum",
                vector.path, vector.offset);
  }
  return body;
}

}  // namespace

void Positions::Free::operator()(roaring::api::roaring64_bitmap_s* bitmap) const {
  roaring64_bitmap_free(bitmap);
}

Positions::Positions() : bitmap_(roaring64_bitmap_create()) {}

Result<Positions> Positions::ReadVector(Store& store, const DeleteFile& vector) {
  if (vector.path.empty()) return Decode(vector.inline_vector, vector.rows);
  return At(vector.path, Decode(ESKER_TRY(ReadFramed(store, vector)), vector.rows));
}

Result<Positions> Positions::Decode(std::string_view bytes, int64_t count) {
  Positions positions;
  const auto magic = TakeWord(bytes);
  const bool sound = magic == kIndexedMagic
                         ? positions.ReadPortable(IndexedAsPortable(bytes).value_or(""))
                         : magic == kPortableMagic && positions.ReadPortable(bytes);
  if (!sound) return Fail(ErrorKind::kCorrupt, "a deletion vector is damaged");
  const uint64_t found = roaring64_bitmap_get_cardinality(positions.bitmap_.get());
  if (std::cmp_not_equal(found, count)) {
    return Fail(ErrorKind::kCorrupt, "a deletion vector holds {} rows, but the table says {}",
                found, count);
  }
  return positions;
}

bool Positions::ReadPortable(std::string_view bytes) {
  bitmap_.reset(roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()));
  const char* reason = nullptr;
  return bitmap_ != nullptr && roaring64_bitmap_internal_validate(bitmap_.get(), &reason);
}

void Positions::Add(uint64_t position) { roaring64_bitmap_add(bitmap_.get(), position); }

bool Positions::FitsIn(int64_t rows) const {
  return roaring64_bitmap_is_empty(bitmap_.get()) ||
         std::cmp_less(roaring64_bitmap_maximum(bitmap_.get()), rows);
}

int64_t Positions::bytes() const {
  constexpr int64_t kOverhead = 512;
  return kOverhead + roaring64_bitmap_portable_size_in_bytes(bitmap_.get());
}

void Positions::Clear(int64_t first, std::span<uint8_t> mask) const {
  roaring64_iterator_t* members = roaring64_iterator_create(bitmap_.get());
  for (bool more = roaring64_iterator_move_equalorlarger(members, first); more;
       more = roaring64_iterator_advance(members)) {
    const uint64_t row = roaring64_iterator_value(members) - first;
    if (row >= mask.size()) break;
    mask[row] = 0;
  }
  roaring64_iterator_free(members);
}

}  // namespace esker
