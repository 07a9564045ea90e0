#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/result.h"
#include "base/units.h"
#include "store/store.h"

namespace esker {

class S3Access;

struct StoreOptions {
  /// The folder of the disk cache; empty for no cache.
  std::string cache_dir;
  int64_t cache_bytes = 10 * kGiB;

  /// Endpoints and keys that a catalog adds. With none, the standard AWS settings apply.
  std::shared_ptr<S3Access> s3_access;

  /// Stores opened with copies of these options count their requests together.
  std::shared_ptr<StoreTraffic> traffic = std::make_shared<StoreTraffic>();
};

/// One store for local paths and `s3://`. Any other path fails with kUnsupported. S3 is set up on
/// its first use, so local work pays nothing for it.
Result<std::shared_ptr<Store>> OpenStore(const StoreOptions& options = {});

}  // namespace esker
