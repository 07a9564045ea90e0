#include "store/store.h"

#include "base/limits.h"

namespace esker {

Result<std::string> ReadObject(Store& store, const std::string& path, int64_t known_bytes) {
  const auto reader = ESKER_TRY(store.Open(path, known_bytes));
  if (reader->size() > kMaxMetadataBytes) {
    return Fail(ErrorKind::kLimitExceeded, "{} is larger than {}", path,
                FormatBytes(kMaxMetadataBytes));
  }
  std::string bytes(reader->size(), '\0');
  ESKER_TRY(reader->ReadAt(0, bytes));
  return bytes;
}

Result<void> WriteObject(Store& store, const std::string& path, std::string_view bytes) {
  const auto writer = ESKER_TRY(store.Create(path));
  ESKER_TRY(writer->Append(bytes));
  return writer->Finish();
}

}  // namespace esker
