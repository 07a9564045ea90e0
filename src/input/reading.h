#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "input/input.h"

namespace esker::input {

/// One value as text.
struct Cell {
  enum class Kind : uint8_t {
    kBare,     ///< An unquoted CSV field, or a folder's value. Empty, it is null.
    kQuoted,   ///< A quoted CSV field.
    kString,   ///< A string of JSON or of typed input; no number unless one is asked for.
    kLiteral,  ///< A number or a boolean that a program wrote, so with a point and no grouping.
  };

  std::string_view text;
  Kind kind = Kind::kBare;
};

/// The `key=value` folders between a file and the folder that the user named. Empty is null.
using FolderValues = std::vector<std::pair<std::string, std::string>>;

/// The position of a value that a folder's name gives.
inline constexpr int64_t kInFolderName = INT64_MAX;

/// Where a value lies. The line is counted only if a message needs it.
struct Place {
  int source = 0;
  int64_t position = 0;  ///< A byte of text, or a row of typed input.
  int64_t field = 0;

  auto operator<=>(const Place&) const = default;
};

/// How the text of a column, or of a part of one, becomes values.
struct Reading {
  std::string name;
  Type type;
  bool nullable = true;
  std::vector<Reading> children;

  /// The type was asked for, so 007 is a number, yes is true and 20240131 is a date.
  bool asked_for = false;
  /// The plan or the table has a number here, so the JSON string "5" is one, and 5.0 is whole.
  bool type_given = false;
  /// Whether a time with no offset is UTC, as it is where no time of the column has one.
  bool assumes_utc = false;
  /// No value has been seen yet, so any value disproves the guess.
  bool provisional = false;

  std::optional<DecimalMark> decimal_mark;  ///< Unset: a point, and no grouping.
  std::optional<DateOrder> date_order;      ///< Unset: only dates that need none.
  std::optional<EpochUnit> epoch_unit;      ///< Unset: a number is no time.

  /// The child with this name in any letter case; null if there is none.
  [[nodiscard]] const Reading* Find(std::string_view child) const;
  [[nodiscard]] Field ToField() const;

  bool operator==(const Reading&) const = default;
};

/// The plain reading of a field's type.
Reading ReadingOf(const Field& field);

/// Warnings, each kept once. Safe to share between threads.
class Notes {
 public:
  void Add(std::string note);
  void Clear();
  [[nodiscard]] std::vector<std::string> All() const;

 private:
  mutable std::mutex mutex_;
  std::set<std::string> notes_;
};

/// What all the sources of one input share.
struct Surroundings {
  InputOptions options;
  Notes notes;
  Notes value_notes;                       ///< Those that hold only for the present readings.
  std::atomic<bool> guess_failed = false;  ///< A value did not fit its reading.
};

/// Whether `text` is blank or a usual word for null, which in a column of text would be a value.
bool IsNullWord(std::string_view text);

/// `text` in quotes for a message, cut short and with control characters escaped.
std::string Quoted(std::string_view text);

}  // namespace esker::input
