#include "input/text/times.h"

#include <array>
#include <chrono>

#include "base/text.h"

namespace esker::input {
namespace {

constexpr int kNanoDigits = 9;
constexpr int64_t kNanosPerSecond = 1'000'000'000;

constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

/// A run of digits, or the name of a month.
struct Part {
  int value = 0;
  int digits = 0;
  bool named = false;
};

class Scanner {
 public:
  Scanner(std::string_view text, std::optional<DateOrder> order, bool compact)
      : rest_(text), order_(order), compact_(compact) {}

  std::optional<Moment> Scan() {
    if (Name(kWeekdays) != 0) Skip(", ");
    if (!Date()) return std::nullopt;
    if (!rest_.empty() && !moment_.has_time) {
      if (!Take('T') && !Take('t') && !Take(':') && !Skip(", ")) return std::nullopt;
      if (!TimeOfDay()) return std::nullopt;
    }
    if (!Zone() || !rest_.empty()) return std::nullopt;
    return moment_;
  }

 private:
  [[nodiscard]] char Next() const { return rest_.empty() ? '\0' : rest_[0]; }
  [[nodiscard]] bool AtDigit() const { return Next() >= '0' && Next() <= '9'; }

  bool Take(char letter) {
    if (!rest_.starts_with(letter)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool TakeWord(std::string_view word) {
    if (!EqualsIgnoringCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool Skip(std::string_view letters) {
    const size_t count = std::min(rest_.find_first_not_of(letters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  Part Digits(int most) {
    Part part;
    for (; part.digits < most && AtDigit(); ++part.digits) {
      part.value = (part.value * 10) + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    return part;
  }

  /// The position, from 1, of the name that comes next in full or shortened; 0 if none does.
  int Name(std::span<const std::string_view> names) {
    size_t length = 0;
    while (length < rest_.size() && (rest_[length] | 0x20) >= 'a' &&
           (rest_[length] | 0x20) <= 'z') {
      ++length;
    }
    for (size_t i = 0; length >= 3 && i < names.size(); ++i) {
      if (EqualsIgnoringCase(names[i].substr(0, length), rest_.substr(0, length))) {
        rest_.remove_prefix(length);
        return static_cast<int>(i) + 1;
      }
    }
    return 0;
  }

  Part DatePart() {
    if (AtDigit()) {
      const Part part = Digits(8);
      if (Next() > 'a')
        (void)(TakeWord("st") || TakeWord("nd") || TakeWord("rd") || TakeWord("th"));
      return part;
    }
    const int month = Name(kMonths);
    return {.value = month, .named = month != 0};
  }

  /// The first letter of what parts two parts of a date; 0 if nothing does.
  char Gap() {
    const char first = Next();
    const bool marked = Take('-') || Take('/') || Take('.') || Take(',');
    return Skip(" ") || marked ? first : '\0';
  }

  bool Date() {
    const Part a = DatePart();
    if (a.digits == 8) {
      return (compact_ || Next() == 'T') &&
             SetDate({a.value / 10'000, 4}, {a.value / 100 % 100, 2}, {a.value % 100, 2});
    }
    const char first_gap = Gap();
    const Part b = DatePart();
    const char second_gap = Gap();
    if (a.named && rest_.find(':') == 2) {  // Jan 5 10:00:00 2024
      if (!TimeOfDay() || !Zone() || !Skip(" ")) return false;
      return SetDate(Digits(4), a, b);
    }
    const Part c = Digits(4);
    if (a.named) return SetDate(c, a, b);
    if (b.named) return a.digits == 4 ? SetDate(a, b, c) : SetDate(c, b, a);
    if (first_gap != second_gap || (first_gap != '-' && first_gap != '/' && first_gap != '.')) {
      return false;
    }
    if (a.digits == 4) return SetDate(a, b, c);
    // 1.2.10 is a version.
    if (c.digits < 4 && first_gap != '/' && (a.digits < 2 || b.digits < 2)) return false;
    moment_.needs_order = true;
    if (!order_) return false;
    if (order_ == DateOrder::kYearFirst) return SetDate(a, b, c);
    return order_ == DateOrder::kDayFirst ? SetDate(c, b, a) : SetDate(c, a, b);
  }

  bool SetDate(Part year, Part month, Part day) {
    if ((year.digits != 4 && year.digits != 2) || month.digits > 2 || day.digits > 2 || day.named) {
      return false;
    }
    moment_.short_year = year.digits == 2;
    if (moment_.short_year) year.value += year.value < 69 ? 2000 : 1900;
    const auto date = std::chrono::year(year.value) / month.value / day.value;
    if (!date.ok()) return false;
    moment_.seconds += std::chrono::sys_days(date).time_since_epoch().count() * kSecondsPerDay;
    return true;
  }

  bool TimeOfDay() {
    Part hour = Digits(2);
    const bool colons = Take(':');
    const Part minute = Digits(2);
    if (hour.digits == 0 || minute.digits != 2) return false;
    Part second;
    if (colons ? Take(':') : AtDigit()) {
      second = Digits(2);
      if (second.digits != 2 || ((Take('.') || Take(',')) && !Fraction())) return false;
    }
    if (rest_.size() > 1 && !Meridiem(hour.value)) return false;
    if (hour.value > 23 || minute.value > 59 || second.value > 59) return false;
    moment_.seconds += (hour.value * 3600) + (minute.value * 60) + second.value;
    moment_.has_time = true;
    return true;
  }

  bool Fraction() {
    const Part fraction = Digits(kNanoDigits);
    moment_.nanos = fraction.value;
    for (int i = fraction.digits; i < kNanoDigits; ++i) moment_.nanos *= 10;
    while (Take('0')) {
    }
    return fraction.digits > 0;
  }

  bool Meridiem(int& hour) {
    if (Next() == '+' || Next() == '-') return true;
    const std::string_view before = rest_;
    (void)(Skip(" ") || TakeWord("\u202f"));
    const bool afternoon = TakeWord("pm") || TakeWord("p.m.");
    if (!afternoon && !TakeWord("am") && !TakeWord("a.m.")) {
      rest_ = before;
      return true;
    }
    if (hour < 1 || hour > 12) return false;
    hour = (hour % 12) + (afternoon ? 12 : 0);
    return true;
  }

  /// Takes an offset if one comes next. False if it is malformed.
  bool Zone() {
    if (rest_.empty() || moment_.zoned) return true;
    if (Take('Z') || Take('z')) return moment_.zoned = true;
    const std::string_view before = rest_;
    Skip(" ");
    moment_.zoned = Take('Z') || TakeWord("UTC") || TakeWord("GMT");
    const bool west = Take('-');
    if (!west && !Take('+')) {
      if (!moment_.zoned) rest_ = before;
      return true;
    }
    const Part hours = Digits(2);
    Take(':');
    const Part minutes = Digits(2);
    if (hours.digits == 0 || hours.value > 18 || minutes.digits == 1 || minutes.value > 59) {
      return false;
    }
    moment_.seconds += (west ? 1 : -1) * ((hours.value * 3600) + (minutes.value * 60));
    if (!rest_.empty()) TakeWord(" UTC");
    return moment_.zoned = true;
  }

  std::string_view rest_;
  std::optional<DateOrder> order_;
  bool compact_;
  Moment moment_;
};

}  // namespace

std::optional<Moment> ScanMoment(std::string_view text, std::optional<DateOrder> order,
                                 bool compact) {
  return Scanner(Trim(text), order, compact).Scan();
}

std::optional<Moment> EpochMoment(const Number& number, EpochUnit unit) {
  constexpr int kMostDigits = 21;
  const auto nanos = number.Unscaled(kMostDigits, kNanoDigits - (3 * std::to_underlying(unit)));
  if (!nanos) return std::nullopt;
  const auto fraction = static_cast<int64_t>(*nanos % kNanosPerSecond);
  const auto seconds = static_cast<int64_t>(*nanos / kNanosPerSecond);
  return Moment{.seconds = fraction < 0 ? seconds - 1 : seconds,
                .nanos = fraction < 0 ? fraction + kNanosPerSecond : fraction,
                .has_time = true,
                .zoned = true};
}

bool IsLikelyEpoch(const Moment& moment) {
  constexpr int64_t k1980 = 315'532'800;
  constexpr int64_t k2200 = 7'258'118'400;
  return moment.seconds >= k1980 && moment.seconds < k2200;
}

}  // namespace esker::input
