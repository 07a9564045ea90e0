#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "input/reading.h"
#include "input/text/numbers.h"

namespace esker::input {

/// What the values seen so far allow a column to be. The root stands for the row. Each value rules
/// out the readings that would refuse or change it, so the outcome does not depend on their order.
class Guess {
 public:
  /// The root. `options` outlives it.
  explicit Guess(const InputOptions& options) : options_(&options) {}

  /// The column or the object's member with this name, in any letter case. Null where an object
  /// has too many to be a struct, or a row more than kMaxColumns.
  Guess* Member(std::string_view name, Place place);
  /// Notes an array, and returns its elements.
  Guess& Elements();
  [[nodiscard]] bool is_text() const { return as_text_; }
  void ObserveObject() { seen_ |= kObject; }

  /// `semicolons` says that the file's separator is one used beside decimal commas.
  void Observe(Cell cell, Place place, bool semicolons = false);

  /// For a column that the header leaves unnamed, which exists only if it holds something.
  void DropIfEmpty() { seen_ |= kUnnamed; }

  /// Takes in what `other` has seen, and leaves it of no further use.
  void Merge(Guess& other);

  struct Settling {
    bool complete = false;  ///< Whether every value has been seen.
    std::function<std::string(Place)> describe;
    std::vector<std::string> notes;
  };

  /// Fails with kInvalidInput, naming the option that settles it, where two readings remain.
  [[nodiscard]] Result<Reading> Settle(Settling& settling) const;

 private:
  enum Seen : uint32_t {
    kValue = 1 << 0,
    kWord = 1 << 1,  ///< Text that is a value only among other text, such as NA.
    kObject = 1 << 2,
    kArray = 1 << 3,
    kTooManyKeys = 1 << 4,
    kUnnamed = 1 << 5,
    kLiteral = 1 << 6,
    kNotBoolean = 1 << 7,
    kNotWanted = 1 << 8,  ///< A value does not fit a wanted type that is neither number nor time.
    kSemicolons = 1 << 9,
    kBothMarks = 1 << 10,
    kGrouping = 1 << 11,
    kTimeOfDay = 1 << 12,
    kZoned = 1 << 13,
    kNanos = 1 << 14,
    kShortYear = 1 << 15,
    kEpoch = 1 << 16,
  };

  /// What the values allow when read with one choice of marks.
  struct Numbers {
    bool viable = true;
    bool bare_integers = true;
    bool longs = true;
    bool doubles = true;
    bool finite = true;
    bool fit_wanted = true;
    int whole_digits = 0;
    int scale = 0;

    void Merge(const Numbers& other);
  };

  /// The first value of some sort, for a message.
  struct Example {
    std::optional<Place> place;
    std::string text;

    void Offer(std::string_view value, std::optional<Place> at);
  };

  Guess& Add(const std::string& key, std::string_view name, Place place);
  [[nodiscard]] bool Has(uint32_t flags) const { return (seen_ & flags) != 0; }
  [[nodiscard]] bool MustBeTime() const;
  [[nodiscard]] bool WantsNumber() const;
  [[nodiscard]] bool FitsWanted(const Number& number) const;
  [[nodiscard]] bool MayBeWanted() const;
  void ObserveNumber(Cell cell, Place place);
  void ObserveLikeness(Cell cell, Place place);
  void ObserveTime(Cell cell, Place place);

  Result<void> SettleNested(Reading& reading, Settling& settling) const;
  Result<void> SettleScalar(Reading& reading, Settling& settling) const;
  Result<bool> SettleNumber(Reading& reading, Settling& settling) const;
  Result<bool> SettleTime(Reading& reading, Settling& settling) const;
  [[nodiscard]] Type TimeType() const;
  [[nodiscard]] std::unexpected<Error> Doubt(const Example& example, std::string_view question,
                                             const Settling& settling) const;

  const InputOptions* options_;
  std::string name_;
  std::string path_;  ///< Dotted; empty for the root.
  Place first_seen_;
  const Field* wanted_ = nullptr;  ///< Declared, or the table's.
  bool declared_ = false;
  bool is_time_column_ = false;
  bool as_text_ = false;
  std::map<std::string, std::unique_ptr<Guess>> members_;  ///< By lower-case name.
  std::unique_ptr<Guess> elements_;                        ///< Also a map's values.

  uint32_t seen_ = 0;
  std::array<Numbers, 3> numbers_;  ///< Plain, then by DecimalMark.
  uint32_t date_orders_ = 0b111;    ///< Those still possible, by DateOrder.
  uint32_t epoch_units_ = 0b1111;   ///< Likewise.
  int64_t amounts_ahead_ = 0;       ///< Values that a person would call numbers, less the others.
  Example non_number_;
  Example marked_number_;
  Example ordered_date_;  ///< One that the orders read differently.
  Example local_time_;
  Example epoch_;
  Example misfit_;  ///< One that the table's type, however widened, cannot hold.
};

void ObserveFolderValues(const FolderValues& values, int source, Guess& row);

}  // namespace esker::input
