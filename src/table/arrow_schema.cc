#include "table/arrow_schema.h"

#include <arrow/api.h>

#include <cstring>

#include "store/arrow_result.h"

namespace esker {
namespace {

std::shared_ptr<arrow::Field> ToArrowField(const Field& field) {
  return arrow::field(field.name, ToArrowType(field),
                      field.nullable || field.type.id == TypeId::kUnknown);
}

arrow::FieldVector ToArrowFields(const std::vector<Field>& fields) {
  arrow::FieldVector converted;
  converted.reserve(fields.size());
  for (const Field& field : fields) converted.push_back(ToArrowField(field));
  return converted;
}

template <typename Stored, typename Held>
Value NumberAt(const arrow::Array& array, int64_t row) {
  return static_cast<Held>(array.data()->GetValues<Stored>(1)[row]);
}

arrow::Result<std::shared_ptr<arrow::Scalar>> ToScalar(
    const Value& value, const std::shared_ptr<arrow::DataType>& type) {
  if (const auto* truth = std::get_if<bool>(&value)) return arrow::MakeScalar(type, *truth);
  if (const auto* number = std::get_if<int64_t>(&value)) return arrow::MakeScalar(type, *number);
  if (const auto* number = std::get_if<double>(&value)) return arrow::MakeScalar(type, *number);
  if (const auto* number = std::get_if<Int128>(&value)) {
    return arrow::MakeScalar(type, arrow::Decimal128(static_cast<int64_t>(*number >> 64),
                                                     static_cast<uint64_t>(*number)));
  }
  return arrow::MakeScalar(type, arrow::Buffer::FromString(std::get<std::string>(value)));
}

arrow::Result<std::shared_ptr<arrow::Array>> Repeat(const Value& value, const Field& field,
                                                    int64_t rows) {
  const auto type = ToArrowType(field);
  if (IsNull(value)) return arrow::MakeArrayOfNull(type, rows);
  ARROW_ASSIGN_OR_RAISE(const auto scalar, ToScalar(value, type));
  return arrow::MakeArrayFromScalar(*scalar, rows);
}

}  // namespace

std::shared_ptr<arrow::DataType> ToArrowType(const Field& field) {
  switch (field.type.id) {
    case TypeId::kBoolean:
      return arrow::boolean();
    case TypeId::kByte:
      return arrow::int8();
    case TypeId::kShort:
      return arrow::int16();
    case TypeId::kInt:
      return arrow::int32();
    case TypeId::kLong:
      return arrow::int64();
    case TypeId::kFloat:
      return arrow::float32();
    case TypeId::kDouble:
      return arrow::float64();
    case TypeId::kDecimal:
      return arrow::decimal128(field.type.precision, field.type.scale);
    case TypeId::kDate:
      return arrow::date32();
    case TypeId::kTime:
      return arrow::time64(arrow::TimeUnit::MICRO);
    case TypeId::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeId::kTimestampTz:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case TypeId::kTimestampNs:
      return arrow::timestamp(arrow::TimeUnit::NANO);
    case TypeId::kTimestampTzNs:
      return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
    case TypeId::kString:
      return arrow::utf8();
    case TypeId::kUuid:
      return arrow::fixed_size_binary(16);
    case TypeId::kFixed:
      return arrow::fixed_size_binary(field.type.length);
    case TypeId::kBinary:
    case TypeId::kGeometry:
    case TypeId::kGeography:
      return arrow::binary();
    case TypeId::kVariant:
    case TypeId::kStruct:
      return arrow::struct_(ToArrowFields(field.children));
    case TypeId::kList:
      return arrow::list(ToArrowField(field.children[0])->WithName("element"));
    case TypeId::kMap:
      return std::make_shared<arrow::MapType>(ToArrowType(field.children[0]),
                                              ToArrowField(field.children[1])->WithName("value"));
    case TypeId::kUnknown:
      break;
  }
  return arrow::null();
}

std::shared_ptr<arrow::Schema> ToArrowSchema(const Schema& schema) {
  return arrow::schema(ToArrowFields(schema.fields));
}

Value ValueAt(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {};
  switch (array.type_id()) {
    case arrow::Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(array).Value(row);
    case arrow::Type::INT8:
      return NumberAt<int8_t, int64_t>(array, row);
    case arrow::Type::INT16:
      return NumberAt<int16_t, int64_t>(array, row);
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return NumberAt<int32_t, int64_t>(array, row);
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return NumberAt<int64_t, int64_t>(array, row);
    case arrow::Type::FLOAT:
      return NumberAt<float, double>(array, row);
    case arrow::Type::DOUBLE:
      return NumberAt<double, double>(array, row);
    case arrow::Type::DECIMAL128: {
      Int128 unscaled = 0;
      std::memcpy(&unscaled, static_cast<const arrow::Decimal128Array&>(array).GetValue(row),
                  sizeof unscaled);
      return unscaled;
    }
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return static_cast<const arrow::BinaryArray&>(array).GetString(row);
    case arrow::Type::FIXED_SIZE_BINARY:
      return static_cast<const arrow::FixedSizeBinaryArray&>(array).GetString(row);
    case arrow::Type::DICTIONARY: {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(array);
      return ValueAt(*encoded.dictionary(), encoded.GetValueIndex(row));
    }
    default:
      return {};
  }
}

Result<std::shared_ptr<arrow::Array>> RepeatValue(const Value& value, const Field& field,
                                                  int64_t rows) {
  return FromArrow(Repeat(value, field, rows), ErrorKind::kSchemaMismatch, field.name);
}

Result<std::shared_ptr<arrow::Array>> ColumnById(const arrow::RecordBatch& batch,
                                                 const Schema& schema, int id) {
  const std::vector<int> path = FieldPath(schema, id);
  if (path.empty()) return Fail(ErrorKind::kSchemaMismatch, "no column has the id {}", id);
  std::shared_ptr<arrow::Array> column = batch.column(path[0]);
  for (size_t depth = 1; depth < path.size(); ++depth) {
    if (column->type_id() != arrow::Type::STRUCT) {
      return Fail(ErrorKind::kUnsupported, "column '{}' lies inside a list or a map",
                  ColumnName(schema, id));
    }
    column = ESKER_TRY(
        FromArrow(static_cast<const arrow::StructArray&>(*column).GetFlattenedField(path[depth]),
                  ErrorKind::kSchemaMismatch, schema.fields[path[0]].name));
  }
  return column;
}

}  // namespace esker
