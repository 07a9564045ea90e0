#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>
#include <utility>

#include "engine/write/bytes.h"

namespace esker {

/// Writes Thrift's compact protocol, which Parquet's headers and footers use. Within a struct,
/// fields are given in rising order of id.
class Thrift {
 public:
  enum class Kind : uint8_t {
    kBool = 1,
    kByte = 3,
    kI32 = 5,
    kI64 = 6,
    kBinary = 8,
    kList = 9,
    kStruct = 12,
  };

  explicit Thrift(Bytes& out) : out_(out) {}

  void Bool(int id, bool value) { Header(id, BoolCode(value)); }
  void Byte(int id, int8_t value) { Field(id, Kind::kByte).AppendRaw(value); }
  void I32(int id, int64_t value) { Field(id, Kind::kI32).AppendZigzag(value); }
  void I64(int id, int64_t value) { Field(id, Kind::kI64).AppendZigzag(value); }
  void Binary(int id, std::string_view value) {
    Field(id, Kind::kBinary);
    BinaryElement(value);
  }

  template <typename Fields>
  void Struct(int id, const Fields& fields) {
    Field(id, Kind::kStruct);
    StructElement(fields);
  }
  void EmptyStruct(int id) {
    Struct(id, [] {});
  }

  /// `each` writes one element, or the fields of one if they are structs.
  template <typename Range, typename Each>
  void List(int id, Kind kind, const Range& items, const Each& each) {
    const size_t size = std::size(items);
    Field(id, Kind::kList)
        .AppendRaw<uint8_t>((std::min<size_t>(size, 15) << 4) | std::to_underlying(kind));
    if (size >= 15) out_.AppendVarint(size);
    for (const auto& item : items) {
      if (kind == Kind::kStruct) {
        StructElement([&] { each(item); });
      } else {
        each(item);
      }
    }
  }

  void BoolElement(bool value) { out_.AppendRaw(BoolCode(value)); }
  void IntegerElement(int64_t value) { out_.AppendZigzag(value); }
  void BinaryElement(std::string_view value) {
    out_.AppendVarint(value.size());
    out_.Append(value);
  }

  /// Also the outermost struct.
  template <typename Fields>
  void StructElement(const Fields& fields) {
    const int outer = std::exchange(last_id_, 0);
    fields();
    out_.AppendRaw<uint8_t>(0);
    last_id_ = outer;
  }

 private:
  static uint8_t BoolCode(bool value) { return value ? 1 : 2; }

  Bytes& Field(int id, Kind kind) {
    Header(id, std::to_underlying(kind));
    return out_;
  }

  void Header(int id, uint8_t code) {
    const int step = id - std::exchange(last_id_, id);
    out_.AppendRaw<uint8_t>(step <= 15 ? (step << 4) | code : code);
    if (step > 15) out_.AppendZigzag(id);
  }

  Bytes& out_;
  int last_id_ = 0;
};

}  // namespace esker
