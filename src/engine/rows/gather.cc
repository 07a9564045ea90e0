#include "engine/rows/gather.h"

#include <arrow/api.h>
#include <arrow/util/bitmap_builders.h>

#include <limits>

#include "store/arrow_result.h"
#include "table/value.h"

namespace esker {
namespace {

using ArrayData = std::shared_ptr<arrow::ArrayData>;
using Buffer = std::shared_ptr<arrow::Buffer>;

arrow::Result<ArrayData> MakeText(const std::shared_ptr<arrow::DataType>& type,
                                  std::span<const std::string_view> views) {
  size_t size = 0;
  for (const std::string_view view : views) size += view.size();
  if (size > std::numeric_limits<int32_t>::max()) {
    return arrow::Status::CapacityError("over 2 GB of text in one batch");
  }
  ARROW_ASSIGN_OR_RAISE(Buffer offsets, arrow::AllocateBuffer((views.size() + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(Buffer bytes, arrow::AllocateBuffer(size));
  auto* offset = offsets->mutable_data_as<int32_t>();
  auto* out = bytes->mutable_data_as<char>();
  *offset = 0;
  char* end = out;
  for (size_t i = 0; i < views.size(); ++i) {
    PrefetchAhead(views, i);
    end = CopyText(views[i], end);
    offset[i + 1] = static_cast<int32_t>(end - out);
  }
  return arrow::ArrayData::Make(type, views.size(), {nullptr, offsets, bytes}, 0);
}

/// Spreads the values of the rows that are not null over all rows.
template <typename T>
Vector<T> Spread(Vector<T> dense, const Vector<uint8_t>& valid) {
  if (valid.empty()) return dense;
  Vector<T> spread(valid.size(), T{});
  for (size_t row = 0, next = 0; row < valid.size(); ++row) {
    if (valid[row] != 0) spread[row] = dense[next++];
  }
  return spread;
}

arrow::Result<ArrayData> TakeText(const std::shared_ptr<arrow::DataType>& type,
                                  const TextColumn& text, RowSpan rows,
                                  const Vector<uint8_t>& valid) {
  Vector<RowRef> present;
  for (size_t row = 0; row < valid.size(); ++row) {
    if (valid[row] != 0) present.push_back(rows[row]);
  }
  const RowSpan dense = valid.empty() ? rows : RowSpan(present);
  if (!text.encoded()) return MakeText(type, Spread(text.Views(dense), valid));
  Dictionary<std::string_view> dictionary = text.Encode(dense);
  const Vector<uint32_t> indices = Spread(std::move(dictionary.indices), valid);
  ARROW_ASSIGN_OR_RAISE(Buffer buffer, arrow::AllocateBuffer(indices.size() * 4));
  std::ranges::copy(indices, buffer->mutable_data_as<uint32_t>());
  auto data = arrow::ArrayData::Make(arrow::dictionary(arrow::int32(), type), rows.size(),
                                     {nullptr, buffer}, 0);
  ARROW_ASSIGN_OR_RAISE(data->dictionary, MakeText(type, dictionary.entries));
  return data;
}

template <typename T>
arrow::Result<ArrayData> TakeFixed(const Parts& parts, RowSpan rows) {
  ARROW_ASSIGN_OR_RAISE(Buffer values, arrow::AllocateBuffer(rows.size() * sizeof(T)));
  GatherFixed<T>(parts, rows, values->mutable_data_as<T>());
  return arrow::ArrayData::Make(parts.front()->type, rows.size(), {nullptr, values}, 0);
}

arrow::Result<ArrayData> TakeAnything(const Parts& parts, RowSpan rows) {
  std::vector<arrow::ArraySpan> spans;
  spans.reserve(parts.size());
  for (const arrow::ArrayData* part : parts) spans.emplace_back(*part);
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(parts.front()->type));
  for (const RowRef ref : rows) {
    ARROW_RETURN_NOT_OK(builder->AppendArraySlice(spans[ref.batch], ref.row, 1));
  }
  ARROW_ASSIGN_OR_RAISE(const auto array, builder->Finish());
  return array->data();
}

arrow::Result<ArrayData> TakeColumn(const std::shared_ptr<arrow::DataType>& type,
                                    const Parts& parts, const std::optional<TextColumn>& text,
                                    RowSpan rows) {
  const int width = type->byte_width();
  if (!text && width != 4 && width != 8 && width != 16) return TakeAnything(parts, rows);
  const Vector<uint8_t> valid = HasNulls(parts) ? GatherValidity(parts, rows) : Vector<uint8_t>();
  ARROW_ASSIGN_OR_RAISE(ArrayData data, text         ? TakeText(type, *text, rows, valid)
                                        : width == 4 ? TakeFixed<int32_t>(parts, rows)
                                        : width == 8 ? TakeFixed<int64_t>(parts, rows)
                                                     : TakeFixed<Int128>(parts, rows));
  if (!valid.empty()) {
    ARROW_ASSIGN_OR_RAISE(data->buffers[0], arrow::internal::BytesToBits(valid));
    data->null_count = arrow::kUnknownNullCount;
  }
  return data;
}

}  // namespace

Gatherer::Gatherer(const std::vector<BatchPtr>& batches, size_t rows) {
  for (const auto& field : batches.front()->schema()->fields()) {
    Column column{field, ColumnParts(batches, static_cast<int>(columns_.size()))};
    const arrow::ArrayData& first = *column.parts.front();
    column.field = field->WithType(first.dictionary ? first.dictionary->type : first.type);
    if (arrow::is_binary_like(column.field->type()->id())) column.text.emplace(column.parts, rows);
    columns_.push_back(std::move(column));
  }
}

Result<BatchPtr> Gatherer::Take(RowSpan rows) const {
  arrow::FieldVector fields;
  arrow::ArrayDataVector arrays;
  for (const Column& column : columns_) {
    arrays.push_back(
        ESKER_TRY(FromArrow(TakeColumn(column.field->type(), column.parts, column.text, rows),
                            ErrorKind::kLimitExceeded, column.field->name())));
    fields.push_back(column.field->WithType(arrays.back()->type));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows.size(), std::move(arrays));
}

}  // namespace esker
