#pragma once

#include <memory>

#include "store/s3/client.h"
#include "store/store.h"

namespace esker {

/// S3 and stores like it. Before its first commit to a bucket it checks that the server honours
/// `If-None-Match`; if not, PutIfAbsent fails with kUnsupported.
///
/// Open makes no request when it is told the size, so a missing file shows at the first read.
std::shared_ptr<Store> MakeS3Store(std::shared_ptr<S3Client> client,
                                   std::shared_ptr<StoreTraffic> traffic);

}  // namespace esker
