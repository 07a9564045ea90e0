#pragma once

#include <arrow/result.h>
#include <arrow/status.h>
#include <parquet/exception.h>

#include <string_view>
#include <utility>

#include "base/result.h"

namespace esker {

/// Carries `error` through Arrow and Parquet; FromArrow gives it back unchanged.
arrow::Status ToArrow(Error error);

inline arrow::Status ToArrow(Result<void> result) {
  return result ? arrow::Status::OK() : ToArrow(std::move(result).error());
}

/// An error that came from ToArrow keeps its kind and message, so an outage is never reported as
/// corruption. Lack of memory or disk is kLimitExceeded. Any other is a `fallback` at `place`.
[[nodiscard]] Result<void> FromArrow(const arrow::Status& status, ErrorKind fallback,
                                     std::string_view place);

template <typename T>
[[nodiscard]] Result<T> FromArrow(arrow::Result<T> result, ErrorKind fallback,
                                  std::string_view place) {
  if (result.ok()) return std::move(result).ValueUnsafe();
  return std::unexpected(FromArrow(result.status(), fallback, place).error());
}

/// `Catching` for code that calls Parquet, which throws the status of a failed read or write.
template <typename Body>
[[nodiscard]] auto CatchingParquet(ErrorKind fallback, std::string_view place, Body&& body)
    -> decltype(body()) {
  return Catching(fallback, place, [&]() -> decltype(body()) {
    try {
      return std::forward<Body>(body)();
    } catch (const parquet::ParquetStatusException& thrown) {
      return std::unexpected(FromArrow(thrown.status(), fallback, place).error());
    }
  });
}

}  // namespace esker
