#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/result.h"
#include "table/predicate.h"

namespace esker {

/// A constant as a filter spells it, before it meets a column.
struct Literal {
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kText, kHex, kTime };

  Kind kind = Kind::kNull;
  std::string text;
};

/// The predicate that holds exactly where `field op literals` is true, with the literals in the
/// field's type: `n < 1.5` on integers becomes `n <= 1`. Only kIn and kNotIn take several. A number
/// meets a float as the nearest value of its type. Fails with kUsage.
Result<Predicate> BindComparison(const Field& field, Predicate::Op op,
                                 std::span<const Literal> literals);

}  // namespace esker
