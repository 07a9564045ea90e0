#include "store/arrow_result.h"

#include <arrow/util/io_util.h>

#include <cerrno>

namespace esker {
namespace {

class CarriedError final : public arrow::StatusDetail {
 public:
  explicit CarriedError(Error error) : error_(std::move(error)) {}

  [[nodiscard]] const char* type_id() const override { return "esker::Error"; }
  [[nodiscard]] std::string ToString() const override {
    return std::string(ErrorKindName(error_.kind));
  }
  [[nodiscard]] const Error& error() const { return error_; }

 private:
  Error error_;
};

}  // namespace

arrow::Status ToArrow(Error error) {
  std::string message = error.message;
  return {arrow::StatusCode::IOError, std::move(message),
          std::make_shared<CarriedError>(std::move(error))};
}

Result<void> FromArrow(const arrow::Status& status, ErrorKind fallback, std::string_view place) {
  if (status.ok()) return {};
  if (const auto* carried = dynamic_cast<const CarriedError*>(status.detail().get())) {
    return std::unexpected(carried->error());
  }
  const int code = arrow::internal::ErrnoFromStatus(status);
  const bool exhausted =
      status.IsOutOfMemory() || status.IsCapacityError() || code == ENOSPC || code == EDQUOT;
  return Fail(exhausted ? ErrorKind::kLimitExceeded : fallback, "{}{}{}", place,
              place.empty() ? "" : ": ", status.message());
}

}  // namespace esker
