#include "input/column_builder.h"

#include <arrow/api.h>
#include <arrow/util/bit_util.h>

#include <cstring>

#include "base/text.h"
#include "engine/rows/interner.h"
#include "input/text/times.h"
#include "plan/calendar.h"
#include "table/arrow_schema.h"

namespace esker::input {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

BufferPtr Allocate(size_t bytes) {
  auto buffer = arrow::AllocateBuffer(static_cast<int64_t>(bytes));
  if (!buffer.ok()) throw std::bad_alloc();
  return std::move(buffer).ValueUnsafe();
}

template <typename Values>
BufferPtr CopyOf(const Values& values) {
  BufferPtr buffer = Allocate(values.size() * sizeof(values[0]));
  if (!values.empty()) std::memcpy(buffer->mutable_data(), values.data(), buffer->size());
  return buffer;
}

template <typename T>
std::optional<T> Convert(const Number& number, const Type& type, bool round) {
  if constexpr (std::is_floating_point_v<T>) {
    return number.AsFloat<T>(round);
  } else if constexpr (std::is_same_v<T, Int128>) {
    return number.Unscaled(type.precision, type.scale);
  } else {
    const auto whole = number.AsLong();
    return whole && std::in_range<T>(*whole) ? std::optional(static_cast<T>(*whole)) : std::nullopt;
  }
}

/// Calls `visit` with a zero of the C++ type that holds the numeric type `id`.
template <typename Visit>
auto WithNumberType(TypeId id, Visit visit) {
  switch (id) {
    case TypeId::kByte:
      return visit(int8_t{});
    case TypeId::kShort:
      return visit(int16_t{});
    case TypeId::kInt:
      return visit(int32_t{});
    case TypeId::kLong:
      return visit(int64_t{});
    case TypeId::kFloat:
      return visit(float{});
    case TypeId::kDouble:
      return visit(double{});
    default:
      return visit(Int128{});
  }
}

template <typename T>
class FixedWidth : public ColumnBuilder {
 public:
  FixedWidth(const Reading& reading, Surroundings& surroundings)
      : ColumnBuilder(reading, surroundings) {}

 protected:
  void Pad() override { values_.emplace_back(); }
  void Store(arrow::ArrayData& data) override { data.buffers.push_back(CopyOf(values_)); }

  Refusal Take(T value) {
    values_.push_back(value);
    return Refusal::kNone;
  }

  std::vector<T> values_;
};

template <typename T>
class Numbers final : public FixedWidth<T> {
 public:
  using FixedWidth<T>::FixedWidth;

 private:
  Refusal Parse(const Cell& cell) override {
    const Reading& reading = this->reading_;
    if (cell.kind == Cell::Kind::kString && !reading.type_given) return Refusal::kWrongType;
    if constexpr (std::is_same_v<T, int64_t> || std::is_same_v<T, int32_t>) {
      int64_t whole = 0;
      if (ScanPlainInteger(cell.text, whole) && std::in_range<T>(whole)) return this->Take(whole);
    }
    NumberBuffer buffer;
    const auto number = ScanNumber(
        cell.text, cell.kind == Cell::Kind::kLiteral ? std::nullopt : reading.decimal_mark, buffer);
    if (!number || (number->like_an_id && !reading.asked_for)) return Refusal::kWrongType;
    // Among guessed integers, 1.0 and 1e3 disprove the guess just as they would have prevented it.
    constexpr bool kWhole = std::is_integral_v<T> && !std::is_same_v<T, Int128>;
    if (kWhole && !number->bare_integer && !reading.type_given) {
      return Refusal::kWrongType;
    }
    const auto value =
        Convert<T>(*number, reading.type, this->surroundings_.options.hints.round_numbers);
    return value ? this->Take(*value) : Refusal::kInexact;
  }
};

class Booleans final : public FixedWidth<uint8_t> {
 public:
  using FixedWidth::FixedWidth;

 private:
  Refusal Parse(const Cell& cell) override {
    const auto value = ScanBoolean(cell.text, reading_.asked_for);
    if (!value || (cell.kind == Cell::Kind::kString && !reading_.asked_for)) {
      return Refusal::kWrongType;
    }
    return Take(*value ? 1 : 0);
  }

  void Store(arrow::ArrayData& data) override {
    const BufferPtr bits = Allocate((values_.size() + 7) / 8);
    std::memset(bits->mutable_data(), 0, bits->size());
    for (int64_t row = 0; row < data.length; ++row) {
      arrow::bit_util::SetBitTo(bits->mutable_data(), row, values_[row] != 0);
    }
    data.buffers.push_back(bits);
  }
};

std::optional<Moment> ReadMoment(std::string_view text, const Reading& reading,
                                 const InputHints& hints) {
  const auto moment = ScanMoment(text, reading.date_order, reading.asked_for && !hints.epoch_unit);
  if (moment || !reading.epoch_unit) return moment;
  NumberBuffer buffer;
  const auto number = ScanNumber(text, {}, buffer);
  const auto epoch = number ? EpochMoment(*number, *reading.epoch_unit) : std::nullopt;
  return epoch && (hints.epoch_unit || IsLikelyEpoch(*epoch)) ? epoch : std::nullopt;
}

class Dates final : public FixedWidth<int32_t> {
 public:
  using FixedWidth::FixedWidth;

 private:
  Refusal Parse(const Cell& cell) override {
    if (!values_.empty() && cell.text == last_text_ && !cell.text.empty()) return Take(last_day_);
    const auto moment = ReadMoment(cell.text, reading_, surroundings_.options.hints);
    if (!moment || (moment->has_time && !reading_.asked_for)) return Refusal::kWrongType;
    if (moment->nanos != 0 || moment->seconds % kSecondsPerDay != 0) return Refusal::kInexact;
    last_text_ = cell.text;
    last_day_ = static_cast<int32_t>(moment->seconds / kSecondsPerDay);
    return Take(last_day_);
  }

  std::string last_text_;
  int32_t last_day_ = 0;
};

class Timestamps final : public FixedWidth<int64_t> {
 public:
  Timestamps(const Reading& reading, Surroundings& surroundings)
      : FixedWidth(reading, surroundings),
        hints_(surroundings.options.hints),
        zoned_(reading.type.id == TypeId::kTimestampTz ||
               reading.type.id == TypeId::kTimestampTzNs),
        nanos_(reading.type.id >= TypeId::kTimestampNs) {
    if (!hints_.zone.empty()) zone_ = TimeZone::Find(hints_.zone).value_or(TimeZone());
  }

 private:
  Refusal Parse(const Cell& cell) override {
    auto moment = ReadMoment(cell.text, reading_, hints_);
    if (!moment) return Refusal::kWrongType;
    if (moment->zoned && !zoned_ && !reading_.epoch_unit) return Refusal::kHasOffset;
    if (!moment->zoned && zoned_) {
      if (const Refusal refusal = ToUtc(moment->seconds); refusal != Refusal::kNone) return refusal;
    }
    if (!nanos_ && moment->nanos % 1000 != 0 && !hints_.allowed_loss.nanoseconds) {
      return Refusal::kNanoseconds;
    }
    const Int128 value = nanos_ ? (Int128{moment->seconds} * 1'000'000'000) + moment->nanos
                                : (Int128{moment->seconds} * 1'000'000) + (moment->nanos / 1000);
    return value == static_cast<int64_t>(value) ? Take(static_cast<int64_t>(value))
                                                : Refusal::kInexact;
  }

  Refusal ToUtc(int64_t& seconds) {
    if (hints_.zone.empty()) return reading_.assumes_utc ? Refusal::kNone : Refusal::kNoOffset;
    const int64_t before = zone_.OffsetSeconds(seconds - kSecondsPerDay);
    const int64_t after = zone_.OffsetSeconds(seconds + kSecondsPerDay);
    const bool early = zone_.OffsetSeconds(seconds - before) == before;
    const bool late = zone_.OffsetSeconds(seconds - after) == after;
    if (!early && !late) return Refusal::kSkippedTime;
    if (early && late && before != after) {
      surroundings_.value_notes.Add(std::format(
          "column '{}' has times that occur twice in {}; each is read as the earlier one",
          reading_.name, zone_.name()));
    }
    seconds -= early ? before : after;
    return Refusal::kNone;
  }

  const InputHints& hints_;
  bool zoned_;
  bool nanos_;
  TimeZone zone_;
};

/// Strings, as a dictionary for as long as most of them are repeats.
class Strings final : public ColumnBuilder {
 public:
  Strings(const Reading& reading, Surroundings& surroundings, bool encode)
      : ColumnBuilder(reading, surroundings), slots_(encode ? kFirstSlots : 0, kFree) {}

 private:
  static constexpr size_t kFirstSlots = 1024;
  static constexpr size_t kTrialValues = 256;
  static constexpr int32_t kFree = -1;

  Refusal Parse(const Cell& cell) override {
    if (slots_.empty()) {
      Push(cell.text);
      return Refusal::kNone;
    }
    int32_t& slot = SlotOf(cell.text);
    const bool is_new = slot == kFree;
    if (is_new) slot = count();
    indices_.push_back(slot);
    if (is_new) AddEntry(cell.text);
    return Refusal::kNone;
  }

  void Pad() override {
    if (slots_.empty()) {
      Push("");
    } else {
      indices_.push_back(kFree);
    }
  }

  void Store(arrow::ArrayData& data) override {
    if (!slots_.empty() && (count() == 0 || count() * size_t{2} > indices_.size())) Decode();
    if (slots_.empty()) {
      data.buffers.push_back(CopyOf(ends_));
      data.buffers.push_back(CopyOf(bytes_));
      return;
    }
    std::ranges::replace(indices_, kFree, 0);
    data.dictionary =
        arrow::ArrayData::Make(data.type, count(), {nullptr, CopyOf(ends_), CopyOf(bytes_)}, 0);
    data.type = arrow::dictionary(arrow::int32(), data.type);
    data.buffers.push_back(CopyOf(indices_));
  }

  [[nodiscard]] int32_t count() const { return static_cast<int32_t>(ends_.size()) - 1; }
  [[nodiscard]] std::string_view Entry(int32_t index) const {
    return {bytes_.data() + ends_[index], bytes_.data() + ends_[index + 1]};
  }

  void Push(std::string_view text) {
    bytes_.append(text);
    ends_.push_back(static_cast<int32_t>(bytes_.size()));
  }

  int32_t& SlotOf(std::string_view text) {
    const size_t mask = slots_.size() - 1;
    size_t at = QuickHash(text) & mask;
    while (slots_[at] != kFree && !SameText(Entry(slots_[at]), text)) at = (at + 1) & mask;
    return slots_[at];
  }

  void AddEntry(std::string_view text) {
    Push(text);
    if (ends_.size() > kTrialValues + (indices_.size() / 2)) {
      Decode();
    } else if (ends_.size() * 4 > slots_.size()) {
      slots_.assign(slots_.size() * 4, kFree);
      for (int32_t index = 0; index < count(); ++index) SlotOf(Entry(index)) = index;
    }
  }

  void Decode() {
    const std::string bytes = std::exchange(bytes_, {});
    const std::vector<int32_t> ends = std::exchange(ends_, {0});
    for (const int32_t index : std::exchange(indices_, {})) {
      Push(index == kFree
               ? ""
               : std::string_view(bytes).substr(ends[index], ends[index + 1] - ends[index]));
    }
    slots_.clear();
  }

  std::string bytes_;
  std::vector<int32_t> ends_ = {0};
  std::vector<int32_t> slots_;  ///< An open hash table of entries; empty once it is given up.
  std::vector<int32_t> indices_;
};

/// Times of day, uuids and bytes.
class Spelled final : public ColumnBuilder {
 public:
  Spelled(const Reading& reading, Surroundings& surroundings)
      : ColumnBuilder(reading, surroundings),
        width_(std::max(ToArrowType(reading.ToField())->byte_width(), 0)) {}

 private:
  Refusal Parse(const Cell& cell) override {
    if (!ReadByParseValue(reading_.type.id)) return Refusal::kWrongType;
    const auto value = ParseValue(Trim(cell.text), reading_.type);
    if (!value) return Refusal::kWrongType;
    if (const auto* micros = std::get_if<int64_t>(&*value)) {
      bytes_.append(reinterpret_cast<const char*>(micros), sizeof(*micros));
    } else {
      bytes_.append(std::get<std::string>(*value));
    }
    ends_.push_back(static_cast<int32_t>(bytes_.size()));
    return Refusal::kNone;
  }

  void Pad() override {
    bytes_.append(width_, '\0');
    ends_.push_back(static_cast<int32_t>(bytes_.size()));
  }

  void Store(arrow::ArrayData& data) override {
    if (reading_.type.id == TypeId::kUnknown) {
      data.buffers = {nullptr};
      return;
    }
    if (data.type->id() == arrow::Type::BINARY) data.buffers.push_back(CopyOf(ends_));
    data.buffers.push_back(CopyOf(bytes_));
  }

  size_t width_;
  std::string bytes_;
  std::vector<int32_t> ends_ = {0};
};

class Nested final : public ColumnBuilder {
 public:
  Nested(const Reading& reading, Surroundings& surroundings)
      : ColumnBuilder(reading, surroundings),
        repeats_(reading.type.id == TypeId::kList || reading.type.id == TypeId::kMap) {
    for (const Reading& child : reading.children) {
      children_.push_back(Make(child, surroundings, /*top_level=*/false));
    }
  }

 private:
  Refusal Parse(const Cell& /*cell*/) override { return Refusal::kWrongType; }

  void Pad() override {
    if (repeats_) ends_.push_back(static_cast<int32_t>(children_[0]->rows()));
  }

  void Store(arrow::ArrayData& data) override {
    if (repeats_) data.buffers.push_back(CopyOf(ends_));
    for (const auto& child : children_) data.child_data.push_back(child->Finish()->data());
    if (reading_.type.id == TypeId::kMap) {
      data.child_data = {arrow::ArrayData::Make(data.type->field(0)->type(), ends_.back(),
                                                {nullptr}, data.child_data, 0)};
    }
  }

  bool repeats_;
  std::vector<int32_t> ends_ = {0};
};

}  // namespace

std::unique_ptr<ColumnBuilder> ColumnBuilder::Make(const Reading& reading,
                                                   Surroundings& surroundings, bool top_level) {
  const TypeId id = reading.type.id;
  if (id == TypeId::kBoolean) return std::make_unique<Booleans>(reading, surroundings);
  if (id == TypeId::kDate) return std::make_unique<Dates>(reading, surroundings);
  if (id == TypeId::kString) return std::make_unique<Strings>(reading, surroundings, top_level);
  if (IsTimestamp(id)) return std::make_unique<Timestamps>(reading, surroundings);
  if (IsNested(id)) return std::make_unique<Nested>(reading, surroundings);
  if (id > TypeId::kDecimal) return std::make_unique<Spelled>(reading, surroundings);
  return WithNumberType(id, [&]<typename T>(T) -> std::unique_ptr<ColumnBuilder> {
    return std::make_unique<Numbers<T>>(reading, surroundings);
  });
}

Refusal ColumnBuilder::AppendNull() {
  if (!reading_.nullable) return Refusal::kNull;
  PadNull();
  return Refusal::kNone;
}

void ColumnBuilder::PadNull() {
  if (reading_.type.id == TypeId::kStruct || reading_.type.id == TypeId::kVariant) {
    for (const auto& child : children_) child->PadNull();
  }
  Pad();
  null_rows_.push_back(rows_++);
}

Refusal ColumnBuilder::AppendNullWord(std::string_view text, Refusal otherwise) {
  if (reading_.provisional || IsNested(reading_.type.id) || !IsNullWord(text)) return otherwise;
  if (!saw_null_word_ && !Trim(text).empty()) {
    saw_null_word_ = true;
    surroundings_.value_notes.Add(
        std::format("{} is read as null in column '{}'", Quoted(Trim(text)), reading_.name));
  }
  return AppendNull();
}

void ColumnBuilder::EndNested() {
  Pad();
  ++rows_;
}

std::shared_ptr<arrow::Array> ColumnBuilder::Finish() {
  BufferPtr validity;
  if (!null_rows_.empty()) {
    validity = Allocate((rows_ + 7) / 8);
    std::memset(validity->mutable_data(), 0xFF, validity->size());
    for (const int64_t row : null_rows_) arrow::bit_util::ClearBit(validity->mutable_data(), row);
  }
  const auto data = arrow::ArrayData::Make(ToArrowType(reading_.ToField()), rows_, {validity},
                                           std::ssize(null_rows_));
  Store(*data);
  return arrow::MakeArray(data);
}

Error ColumnBuilder::Explain(std::string_view text, Refusal refusal) const {
  surroundings_.guess_failed = true;
  const TypeId id = reading_.type.id;
  const std::string type = TypeName(reading_.type);
  std::string why = std::format("is not a valid {}", type);
  if (refusal == Refusal::kNull) {
    return {ErrorKind::kInvalidInput,
            std::format("column '{}' has no value, and may not be null", reading_.name)};
  }
  if (refusal == Refusal::kInexact) {
    why = std::format("does not fit the type {} exactly", type);
    if (id == TypeId::kFloat || id == TypeId::kDouble) why += "; --round-numbers rounds it";
  } else if (refusal == Refusal::kNanoseconds) {
    why = "has nanoseconds, which cannot be stored here; --truncate-nanoseconds cuts them off";
  } else if (refusal == Refusal::kHasOffset) {
    why = "has an offset, which the type timestamp cannot keep; declare it as timestamptz";
  } else if (refusal == Refusal::kNoOffset) {
    why = "has no offset; give its zone with --input-zone";
  } else if (refusal == Refusal::kSkippedTime) {
    why = "is a time that the clocks skipped in the zone given by --input-zone";
  } else if (reading_.date_order && (id == TypeId::kDate || IsTimestamp(id))) {
    constexpr std::array kOrders = {"dmy", "mdy", "ymd"};
    why += std::format(" with --date-order {}", kOrders[std::to_underlying(*reading_.date_order)]);
  }
  return {ErrorKind::kInvalidInput,
          std::format("{} in column '{}' {}", Quoted(text), reading_.name, why)};
}

BatchPtr FinishBatch(std::span<const std::unique_ptr<ColumnBuilder>> builders, int64_t rows) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const auto& builder : builders) {
    columns.push_back(builder->Finish());
    fields.push_back(
        arrow::field(builder->reading().name, columns.back()->type(), builder->reading().nullable));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

bool NumberFits(const Number& number, const Type& type, bool round) {
  return WithNumberType(type.id,
                        [&]<typename T>(T) { return Convert<T>(number, type, round).has_value(); });
}

}  // namespace esker::input
