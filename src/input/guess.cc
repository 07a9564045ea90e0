#include "input/guess.h"

#include <bit>

#include "base/limits.h"
#include "base/text.h"
#include "input/column_builder.h"
#include "input/text/times.h"

namespace esker::input {
namespace {

/// An object with more keys than this holds data in its keys, and is kept as JSON text.
constexpr size_t kMaxStructMembers = 1000;

constexpr size_t kPlain = 0;
constexpr size_t kPoint = 1;
constexpr size_t kComma = 2;

std::optional<DecimalMark> MarkOf(size_t style) {
  if (style == kPlain) return std::nullopt;
  return style == kPoint ? DecimalMark::kPoint : DecimalMark::kComma;
}

const Field* Named(const std::vector<Field>& fields, std::string_view name) {
  const auto found = std::ranges::find_if(
      fields, [&](const Field& field) { return EqualsIgnoringCase(field.name, name); });
  return found == fields.end() ? nullptr : &*found;
}

bool IsNumber(TypeId id) { return id >= TypeId::kByte && id <= TypeId::kDecimal; }
bool IsDateOrTimestamp(TypeId id) { return id == TypeId::kDate || IsTimestamp(id); }

bool IsNumeral(std::string_view text) {
  NumberBuffer buffer;
  return ScanNumber(text, DecimalMark::kPoint, buffer) ||
         ScanNumber(text, DecimalMark::kComma, buffer);
}

/// Without what a spreadsheet puts around a number, as in $5, (5), 5- and 5%.
std::string_view Undecorated(std::string_view text) {
  for (const std::string_view mark : {"(", ")", "-", "%", "$", "€", "£", "¥"}) {
    text = Trim(text);
    if (text.starts_with(mark)) text.remove_prefix(mark.size());
    if (text.ends_with(mark)) text.remove_suffix(mark.size());
  }
  return text;
}

bool StartsWithWideDigit(std::string_view text) {
  return text >= "０" && text.substr(0, 3) <= "９";
}

}  // namespace

Guess& Guess::Add(const std::string& key, std::string_view name, Place place) {
  Guess& member = *(members_[key] = std::make_unique<Guess>(*options_));
  member.first_seen_ = place;
  if (path_.empty()) {
    member.wanted_ = Named(options_->declared, name);
    member.declared_ = member.wanted_ != nullptr;
    if (!member.declared_) member.wanted_ = Named(options_->existing, name);
  } else if (wanted_ != nullptr && wanted_->type.id == TypeId::kStruct) {
    member.wanted_ = Named(wanted_->children, name);
  }
  if (member.wanted_ != nullptr && member.wanted_->type.id == TypeId::kUnknown) {
    member.wanted_ = nullptr;
  }
  member.name_ = member.wanted_ != nullptr ? member.wanted_->name : name;
  member.path_ = path_.empty() ? member.name_ : std::format("{}.{}", path_, member.name_);
  const auto is_it = [&](std::string_view path) { return EqualsIgnoringCase(path, member.path_); };
  member.is_time_column_ = is_it(options_->time_column);
  member.as_text_ = std::ranges::any_of(options_->hints.text_columns, is_it) ||
                    (member.wanted_ != nullptr && member.wanted_->type.id == TypeId::kString);
  if (member.path_.empty()) member.path_ = "''";
  return member;
}

Guess* Guess::Member(std::string_view name, Place place) {
  if (wanted_ != nullptr && wanted_->type.id == TypeId::kMap) {
    const uint32_t before = seen_;
    Guess& values = Elements();
    seen_ = before;
    return &values;
  }
  const std::string key = Lower(name);
  if (const auto found = members_.find(key); found != members_.end()) return found->second.get();
  if (members_.size() >= (path_.empty() ? kMaxColumns : kMaxStructMembers)) {
    seen_ |= kTooManyKeys;
    return nullptr;
  }
  return &Add(key, name, place);
}

Guess& Guess::Elements() {
  seen_ |= kArray;
  if (elements_ == nullptr) {
    elements_ = std::make_unique<Guess>(*options_);
    elements_->name_ = "element";
    elements_->path_ = path_ + ".element";
    if (wanted_ != nullptr &&
        (wanted_->type.id == TypeId::kList || wanted_->type.id == TypeId::kMap)) {
      elements_->wanted_ = &wanted_->children.back();
      elements_->as_text_ = elements_->wanted_->type.id == TypeId::kString;
    }
  }
  return *elements_;
}

bool Guess::MustBeTime() const {
  return declared_ ? IsDateOrTimestamp(wanted_->type.id) : is_time_column_;
}

bool Guess::WantsNumber() const { return wanted_ != nullptr && IsNumber(wanted_->type.id); }

bool Guess::FitsWanted(const Number& number) const {
  return WantsNumber() && NumberFits(number, wanted_->type, options_->hints.round_numbers);
}

void Guess::Observe(Cell cell, Place place, bool semicolons) {
  const auto& null_words = options_->hints.null_words;
  if (as_text_ || (cell.kind == Cell::Kind::kBare &&
                   (cell.text.empty() || std::ranges::contains(null_words, cell.text)))) {
    return;
  }
  if (IsNullWord(cell.text)) {
    seen_ |= kWord;
    return;
  }
  seen_ |= kValue | (semicolons ? kSemicolons : 0U);
  if (cell.kind == Cell::Kind::kLiteral) seen_ |= kLiteral;

  const bool wants_boolean = wanted_ != nullptr && wanted_->type.id == TypeId::kBoolean;
  if (!Has(kNotBoolean) && (!ScanBoolean(cell.text, wants_boolean) ||
                            (cell.kind == Cell::Kind::kString && !wants_boolean))) {
    seen_ |= kNotBoolean;
  }
  if (wanted_ != nullptr && ReadByParseValue(wanted_->type.id) && !Has(kNotWanted) &&
      !ParseValue(Trim(cell.text), wanted_->type)) {
    seen_ |= kNotWanted;
  }
  if (!MustBeTime()) ObserveNumber(cell, place);
  if (cell.kind != Cell::Kind::kString) ObserveLikeness(cell, place);
  if (date_orders_ != 0) ObserveTime(cell, place);
  if (wanted_ != nullptr && !MayBeWanted()) misfit_.Offer(cell.text, place);
}

bool Guess::MayBeWanted() const {
  const TypeId id = wanted_->type.id;
  if (IsNumber(id)) return std::ranges::any_of(numbers_, &Numbers::viable);
  if (IsDateOrTimestamp(id)) return date_orders_ != 0;
  return id == TypeId::kBoolean ? !Has(kNotBoolean) : ReadByParseValue(id) && !Has(kNotWanted);
}

void Guess::ObserveNumber(Cell cell, Place place) {
  const bool marked = cell.kind != Cell::Kind::kLiteral &&
                      cell.text.find_first_not_of("-0123456789") != std::string_view::npos;
  std::array<Numbers, 3> own;
  for (size_t style = 0; style < own.size(); ++style) {
    if (!marked && style != kPlain) {
      own[style] = own[kPlain];
      continue;
    }
    NumberBuffer buffer;
    const bool needed =
        marked ? numbers_[style].viable : std::ranges::any_of(numbers_, &Numbers::viable);
    const auto number = needed ? ScanNumber(cell.text, MarkOf(style), buffer) : std::nullopt;
    own[style].viable = number && (declared_ || !number->like_an_id) &&
                        (cell.kind != Cell::Kind::kString || WantsNumber());
    if (!own[style].viable) continue;
    own[style] = {.bare_integers = number->bare_integer,
                  .longs = number->bare_integer && number->AsLong(),
                  .doubles = number->AsFloat<double>(options_->hints.round_numbers).has_value(),
                  .finite = number->finite,
                  .fit_wanted = FitsWanted(*number),
                  .whole_digits = std::max(number->count + number->exponent, 0),
                  .scale = std::max(-number->exponent, 0)};
    if (number->grouped) seen_ |= number->bare_integer ? kGrouping : kBothMarks;
    if (style != kPlain && (number->grouped || (style == kComma && cell.text.contains(',')))) {
      marked_number_.Offer(cell.text, place);
    }
  }
  // A declared column stays numeric; reading it names the value that is not.
  if (declared_ && std::ranges::none_of(own, &Numbers::viable)) return;
  for (size_t style = 0; style < own.size(); ++style) numbers_[style].Merge(own[style]);
}

void Guess::ObserveLikeness(Cell cell, Place place) {
  if (std::ranges::any_of(numbers_, &Numbers::viable) || IsNumeral(cell.text)) {
    ++amounts_ahead_;
    return;
  }
  amounts_ahead_ += IsNumeral(Undecorated(cell.text)) || StartsWithWideDigit(cell.text) ? 1 : -1;
  non_number_.Offer(cell.text, place);
}

void Guess::ObserveTime(Cell cell, Place place) {
  const InputHints& hints = options_->hints;
  const bool asked_for =
      MustBeTime() || (wanted_ != nullptr && IsDateOrTimestamp(wanted_->type.id));
  std::optional<Moment> moment =
      ScanMoment(cell.text, hints.date_order, asked_for && !hints.epoch_unit);
  if (!moment && !hints.date_order) {
    uint32_t orders = 0;
    for (uint32_t order = 0; order < 3; ++order) {
      const auto read = ScanMoment(cell.text, static_cast<DateOrder>(order), false);
      if (!read) continue;
      if (moment && moment != read) ordered_date_.Offer(cell.text, place);
      orders |= 1U << order;
      moment = read;
    }
    if ((date_orders_ & orders) != 0 || !MustBeTime()) date_orders_ &= moment ? orders : ~0U;
  }

  NumberBuffer buffer;
  const auto number = !moment && asked_for ? ScanNumber(cell.text, {}, buffer) : std::nullopt;
  if (number && number->finite) {
    uint32_t units = 0;
    for (uint32_t unit = 0; unit < 4; ++unit) {
      const auto read =
          EpochMoment(*number, hints.epoch_unit.value_or(static_cast<EpochUnit>(unit)));
      if (!read || (!hints.epoch_unit && !IsLikelyEpoch(*read))) continue;
      units |= 1U << unit;
      moment = read;
    }
    if (epoch_units_ != 0 && (epoch_units_ & units) == 0) epoch_.Offer(cell.text, place);
    epoch_units_ &= units;
    seen_ |= kEpoch | kZoned | kTimeOfDay;
  } else if (!moment && !MustBeTime()) {
    date_orders_ = 0;
  }
  if (!moment) return;
  if (moment->has_time) seen_ |= kTimeOfDay;
  if (moment->zoned) seen_ |= kZoned;
  if (moment->short_year) seen_ |= kShortYear;
  if (moment->nanos % 1000 != 0) seen_ |= kNanos;
  if (!moment->zoned) local_time_.Offer(cell.text, place);
}

void Guess::Numbers::Merge(const Numbers& other) {
  viable &= other.viable;
  bare_integers &= other.bare_integers;
  longs &= other.longs;
  doubles &= other.doubles;
  finite &= other.finite;
  fit_wanted &= other.fit_wanted;
  whole_digits = std::max(whole_digits, other.whole_digits);
  scale = std::max(scale, other.scale);
}

void Guess::Example::Offer(std::string_view value, std::optional<Place> at) {
  if (!at || (place && *place <= *at)) return;
  place = at;
  text = value;
}

void Guess::Merge(Guess& other) {
  if (other.first_seen_ < first_seen_) {
    first_seen_ = other.first_seen_;
    name_ = other.name_;
  }
  seen_ |= other.seen_;
  amounts_ahead_ += other.amounts_ahead_;
  date_orders_ &= other.date_orders_;
  epoch_units_ &= other.epoch_units_;
  for (size_t style = 0; style < numbers_.size(); ++style) {
    numbers_[style].Merge(other.numbers_[style]);
  }
  for (const auto example : {&Guess::marked_number_, &Guess::ordered_date_, &Guess::local_time_,
                             &Guess::epoch_, &Guess::misfit_, &Guess::non_number_}) {
    (this->*example).Offer((other.*example).text, (other.*example).place);
  }
  const auto merge = [](std::unique_ptr<Guess>& own, std::unique_ptr<Guess>& theirs) {
    if (own == nullptr) {
      own = std::move(theirs);
    } else if (theirs != nullptr) {
      own->Merge(*theirs);
    }
  };
  merge(elements_, other.elements_);
  for (auto& [key, member] : other.members_) {
    if (members_.size() >= (path_.empty() ? kMaxColumns : kMaxStructMembers) &&
        !members_.contains(key)) {
      seen_ |= kTooManyKeys;
    } else {
      merge(members_[key], member);
    }
  }
}

std::unexpected<Error> Guess::Doubt(const Example& example, std::string_view question,
                                    const Settling& settling) const {
  if (!settling.complete) return Fail(ErrorKind::kInvalidInput, "later rows may tell");
  return Fail(
      ErrorKind::kInvalidInput, "{}: {} in column '{}' {}{}",
      settling.describe(example.place.value_or(first_seen_)), Quoted(example.text), path_, question,
      declared_ || is_time_column_ ? ""
                                   : std::format(", or --text '{}' to keep it as text", path_));
}

Result<Reading> Guess::Settle(Settling& settling) const {
  Reading reading{.name = name_, .type = {TypeId::kString}, .asked_for = declared_};
  if (declared_) reading.nullable = wanted_->nullable;
  if (as_text_) return reading;
  if (path_.empty() || (Has(kObject | kArray) && !declared_)) {
    ESKER_TRY(SettleNested(reading, settling));
  } else {
    ESKER_TRY(SettleScalar(reading, settling));
  }
  return reading;
}

Result<void> Guess::SettleNested(Reading& reading, Settling& settling) const {
  if (path_.empty() && Has(kTooManyKeys)) {
    return Fail(ErrorKind::kLimitExceeded, "the input has more than {} columns", kMaxColumns);
  }
  if (Has(kValue | kWord | kTooManyKeys) || (Has(kObject) && Has(kArray))) {
    settling.notes.push_back(std::format(
        "column '{}' {}, so it is kept as JSON text", path_,
        Has(kTooManyKeys) ? "has too many different keys" : "holds values of different shapes"));
    return {};
  }
  if (elements_ != nullptr) {
    reading.type = {Has(kArray) ? TypeId::kList : TypeId::kMap};
    if (!Has(kArray)) {
      reading.children.push_back(
          {.name = "key", .type = wanted_->children[0].type, .nullable = false, .asked_for = true});
    }
    reading.children.push_back(ESKER_TRY(elements_->Settle(settling)));
    reading.children.back().name = Has(kArray) ? "element" : "value";
    return {};
  }
  if (members_.empty() && !path_.empty()) {
    // No file can store a struct with no members.
    if (!settling.complete) return Doubt({}, "", settling);
    if (wanted_ != nullptr && IsNested(wanted_->type.id)) reading = ReadingOf(*wanted_);
    return {};
  }
  std::vector<const Guess*> members;
  for (const auto& [key, member] : members_) {
    if (!member->Has(kUnnamed) || member->Has(kValue | kWord)) members.push_back(member.get());
  }
  std::ranges::stable_sort(members, {}, &Guess::first_seen_);
  reading.type = {TypeId::kStruct};
  for (const Guess* member : members)
    reading.children.push_back(ESKER_TRY(member->Settle(settling)));
  return {};
}

Result<void> Guess::SettleScalar(Reading& reading, Settling& settling) const {
  if (!Has(kValue) && !declared_) {
    if (Has(kWord) && !settling.complete) return Doubt({}, "", settling);
    if (wanted_ != nullptr) {
      reading = ReadingOf(*wanted_);
      reading.name = name_;
    } else if (is_time_column_) {
      reading.type = {TypeId::kTimestampTz};
    }
    reading.provisional = !settling.complete;
    return {};
  }
  if (misfit_.place && !declared_) {
    return Fail(ErrorKind::kSchemaMismatch, "{}: {} does not fit column '{}', which is a {}",
                settling.describe(*misfit_.place), Quoted(misfit_.text), path_,
                TypeName(wanted_->type));
  }
  if (wanted_ != nullptr) {
    const TypeId id = wanted_->type.id;
    if ((id == TypeId::kBoolean && !Has(kNotBoolean)) ||
        (ReadByParseValue(id) && !Has(kNotWanted)) ||
        (declared_ && !IsNumber(id) && !IsDateOrTimestamp(id))) {
      reading.type = wanted_->type;
      reading.asked_for = true;
      return {};
    }
  }
  const bool wants_time = wanted_ != nullptr && IsDateOrTimestamp(wanted_->type.id);
  if ((MustBeTime() || wants_time) && ESKER_TRY(SettleTime(reading, settling))) return {};
  if (!Has(kNotBoolean) && !declared_) {
    reading.type = {TypeId::kBoolean};
  } else if (!ESKER_TRY(SettleNumber(reading, settling)) &&
             !ESKER_TRY(SettleTime(reading, settling))) {
    if (Has(kLiteral)) {
      settling.notes.push_back(
          std::format("no other type holds all the values of column '{}', so it is text", path_));
    } else if (amounts_ahead_ > 0 && non_number_.place) {
      settling.notes.push_back(
          std::format("{}: {} is not a plain number, so column '{}' is kept as text",
                      settling.describe(*non_number_.place), Quoted(non_number_.text), path_));
    }
  }
  return {};
}

Result<bool> Guess::SettleNumber(Reading& reading, Settling& settling) const {
  const auto viable = [&](size_t style) { return numbers_[style].viable; };
  size_t style = kPlain;
  if (const auto mark = options_->hints.decimal_mark) {
    style = mark == DecimalMark::kPoint ? kPoint : kComma;
  } else if (marked_number_.place && (viable(kPoint) || viable(kComma))) {
    const bool one_way = viable(kPoint) != viable(kComma);
    const bool proven = Has(kBothMarks) || WantsNumber() || (Has(kSemicolons) && !Has(kGrouping));
    if (viable(kPlain) ? Has(kSemicolons) && viable(kComma) : !(one_way && proven)) {
      return Doubt(marked_number_,
                   "can be read in more than one way; give --decimal point or --decimal comma",
                   settling);
    }
    if (!viable(kPlain)) style = viable(kPoint) ? kPoint : kComma;
  }
  const Numbers& numbers = numbers_[style];
  if (!numbers.viable && !declared_) return false;
  if (declared_ || (WantsNumber() && numbers.fit_wanted)) {
    reading.type = wanted_->type;
  } else if (numbers.longs) {
    reading.type = {TypeId::kLong};
  } else if (numbers.doubles && !numbers.bare_integers) {
    reading.type = {TypeId::kDouble};
  } else if (numbers.finite && numbers.whole_digits + numbers.scale <= kMaxDecimalDigits) {
    reading.type = {TypeId::kDecimal, kMaxDecimalDigits, numbers.scale};
  } else {
    settling.notes.push_back(std::format(
        "no type holds every number of column '{}' exactly, so it is text; see --round-numbers",
        path_));
    return true;
  }
  if (!declared_ && !numbers.longs && !numbers.doubles && !numbers.bare_integers &&
      !numbers.fit_wanted) {
    settling.notes.push_back(std::format(
        "column '{}' has more digits than a double holds, so it is a decimal; see --round-numbers",
        path_));
  }
  reading.decimal_mark = MarkOf(style);
  reading.type_given = WantsNumber();
  return true;
}

Type Guess::TimeType() const {
  const TypeId wanted = wanted_ != nullptr ? wanted_->type.id : TypeId::kUnknown;
  if (declared_) return {wanted};
  if (!Has(kTimeOfDay) && !IsTimestamp(wanted)) return {TypeId::kDate};
  const bool nanos =
      wanted == TypeId::kTimestampNs || wanted == TypeId::kTimestampTzNs ||
      (Has(kNanos) && options_->keep_nanoseconds && !options_->hints.allowed_loss.nanoseconds);
  const bool zoned = IsTimestamp(wanted) && (!Has(kZoned) || Has(kEpoch))
                         ? wanted == TypeId::kTimestampTz || wanted == TypeId::kTimestampTzNs
                         : Has(kZoned) || !options_->hints.zone.empty();
  if (nanos) return {zoned ? TypeId::kTimestampTzNs : TypeId::kTimestampNs};
  return {zoned ? TypeId::kTimestampTz : TypeId::kTimestamp};
}

Result<bool> Guess::SettleTime(Reading& reading, Settling& settling) const {
  const InputHints& hints = options_->hints;
  if (date_orders_ == 0 && !MustBeTime()) return false;
  reading.date_order = hints.date_order;
  if (!hints.date_order && std::popcount(date_orders_) > 1 && ordered_date_.place) {
    return Doubt(ordered_date_, "may start with the day or not; give --date-order dmy, mdy or ymd",
                 settling);
  }
  if (!hints.date_order && date_orders_ != 0b111) {
    // Orders that read every value alike so far may still part on a later one.
    if (std::popcount(date_orders_) > 1 && !settling.complete) return Doubt({}, "", settling);
    reading.date_order = static_cast<DateOrder>(std::countr_zero(date_orders_ | 0b100));
  }
  reading.epoch_unit = hints.epoch_unit;
  if (Has(kEpoch) && !hints.epoch_unit) {
    if (epoch_units_ == 0) {
      return Doubt(epoch_,
                   "leaves the unit of its times in doubt; give --epoch-unit s, ms, us or ns, or "
                   "have a spreadsheet's day numbers saved as dates",
                   settling);
    }
    reading.epoch_unit = static_cast<EpochUnit>(std::countr_zero(epoch_units_));
  }
  if (Has(kZoned) && local_time_.place && hints.zone.empty()) {
    return Doubt(
        local_time_,
        "has no offset, though other times there have one; give its zone with --input-zone",
        settling);
  }
  reading.type = TimeType();
  reading.asked_for = MustBeTime() || (wanted_ != nullptr && IsDateOrTimestamp(wanted_->type.id));
  if (!reading.asked_for) reading.epoch_unit.reset();
  const bool zoned =
      reading.type.id == TypeId::kTimestampTz || reading.type.id == TypeId::kTimestampTzNs;
  reading.assumes_utc = zoned && local_time_.place && hints.zone.empty();
  if (reading.assumes_utc) {
    settling.notes.push_back(std::format(
        "times in column '{}' have no offset, and are read as UTC; see --input-zone", path_));
  }
  if (Has(kShortYear)) {
    settling.notes.push_back(
        std::format("years of two digits in column '{}' are read as 1969 to 2068", path_));
  }
  return true;
}

void ObserveFolderValues(const FolderValues& values, int source, Guess& row) {
  Place place{source, kInFolderName};
  for (const auto& [key, text] : values) {
    ++place.field;
    if (Guess* column = row.Member(key, place)) column->Observe({text}, place);
  }
}

}  // namespace esker::input
