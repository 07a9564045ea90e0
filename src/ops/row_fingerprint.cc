#include "ops/row_fingerprint.h"

#include <arrow/api.h>
#include <parquet/xxhasher.h>

#include <bit>
#include <cmath>

#include "base/text.h"
#include "engine/map_batches.h"

namespace esker {
namespace {

/// One for each row; 0 for null.
using Hashes = std::vector<uint64_t>;

uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

uint64_t HashNumber(int64_t number) {
  return Mix(static_cast<uint64_t>(number) + 0x9E3779B97F4A7C15);
}

uint64_t HashBytes(std::string_view bytes) {
  const parquet::ByteArray array(bytes);
  return parquet::XxHasher().Hash(&array);
}

/// As a float, since text is read as one until the table's column is widened.
uint64_t HashReal(double real) {
  return HashNumber(std::isnan(real) ? -1 : std::bit_cast<uint32_t>(static_cast<float>(real)));
}

Hashes HashArray(const arrow::Array& array, const Field& field);

/// A null field counts as much as a missing one.
Hashes HashFields(const arrow::ArrayVector& arrays, const std::vector<Field>& fields, size_t rows) {
  Hashes sums(rows, 1);
  for (size_t i = 0; i < fields.size(); ++i) {
    const uint64_t name = StableHash(Lower(fields[i].name)) | 1;
    const Hashes hashes = HashArray(*arrays[i], fields[i]);
    for (size_t row = 0; row < rows; ++row) sums[row] += Mix(hashes[row] * name);
  }
  return sums;
}

Hashes HashLists(const arrow::ListArray& lists, const Field& field) {
  Hashes hashes(lists.length());
  if (hashes.empty()) return hashes;
  const int32_t first = lists.value_offset(0);
  const auto values = lists.values()->Slice(first, lists.value_offset(lists.length()) - first);
  const Hashes elements = field.type.id == TypeId::kMap
                              ? HashFields(static_cast<const arrow::StructArray&>(*values).fields(),
                                           field.children, values->length())
                              : HashArray(*values, field.children[0]);
  for (int64_t row = 0; row < lists.length(); ++row) {
    hashes[row] = 1;
    for (int32_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
      hashes[row] = Mix(hashes[row] + elements[at - first] + 1);
    }
  }
  return hashes;
}

Hashes HashValues(const arrow::Array& array, const Field& field) {
  Hashes hashes(array.length(), 0);
  const auto each = [&](const auto& hash) {
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsValid(row)) hashes[row] = hash(row);
    }
    return std::move(hashes);
  };
  const auto numbers = [&]<typename T>(T /*type*/, const auto& hash) {
    return each(
        [&, values = array.data()->GetValues<T>(1)](int64_t row) { return hash(values[row]); });
  };
  if (array.data()->dictionary) {
    const Hashes entries = HashValues(*arrow::MakeArray(array.data()->dictionary), field);
    return numbers(int32_t{}, [&](int32_t index) { return entries[index]; });
  }
  switch (field.type.id) {
    case TypeId::kUnknown:
      return hashes;
    case TypeId::kBoolean:
      return each([&](int64_t row) {
        return HashNumber(static_cast<const arrow::BooleanArray&>(array).Value(row) ? 1 : 0);
      });
    case TypeId::kByte:
      return numbers(int8_t{}, HashNumber);
    case TypeId::kShort:
      return numbers(int16_t{}, HashNumber);
    case TypeId::kInt:
    case TypeId::kDate:
      return numbers(int32_t{}, HashNumber);
    case TypeId::kFloat:
      return numbers(float{}, HashReal);
    case TypeId::kDouble:
      return numbers(double{}, HashReal);
    case TypeId::kDecimal:
    case TypeId::kUuid:
    case TypeId::kFixed:
      return each([&](int64_t row) {
        return HashBytes(static_cast<const arrow::FixedSizeBinaryArray&>(array).GetView(row));
      });
    case TypeId::kString:
    case TypeId::kBinary:
    case TypeId::kGeometry:
    case TypeId::kGeography:
      return each([&](int64_t row) {
        return HashBytes(static_cast<const arrow::BinaryArray&>(array).GetView(row));
      });
    default:
      return numbers(int64_t{}, HashNumber);
  }
}

Hashes HashArray(const arrow::Array& array, const Field& field) {
  if (!IsNested(field.type.id)) return HashValues(array, field);
  Hashes hashes = field.type.id == TypeId::kList || field.type.id == TypeId::kMap
                      ? HashLists(static_cast<const arrow::ListArray&>(array), field)
                      : HashFields(static_cast<const arrow::StructArray&>(array).fields(),
                                   field.children, array.length());
  for (int64_t row = 0; row < array.length(); ++row) {
    if (array.IsNull(row)) hashes[row] = 0;
  }
  return hashes;
}

}  // namespace

void RowFingerprint::Watch(std::vector<Split>& splits, const Schema& schema) {
  for (Split& split : splits) {
    MapBatches(split, [this, &schema](const BatchPtr& batch) -> Result<BatchPtr> {
      uint64_t sum = 0;
      for (const uint64_t row : HashFields(batch->columns(), schema.fields, batch->num_rows())) {
        sum += Mix(row);
      }
      sum_ += sum;
      return batch;
    });
  }
}

}  // namespace esker
