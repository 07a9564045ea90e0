#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "store/s3/access.h"
#include "store/store.h"

namespace Aws::S3 {
class S3Client;
}

namespace esker {

/// Why one attempt failed.
struct S3Refusal {
  int status = 0;  ///< HTTP's; not positive if no reply came.
  std::string code;
  std::string message;
  std::string bucket_region;  ///< Where the server says that the bucket is.
  bool transient = false;
};

ErrorKind KindOf(const S3Refusal& refusal);

/// Starts the AWS SDK, once. No type of the SDK may be used before.
void StartAwsSdk();

/// Picks the connection for a path, and resends what fails. Safe to share between threads.
class S3Sender {
 public:
  /// Makes one request, and returns nothing if it succeeded.
  using Attempt = std::function<std::optional<S3Refusal>(const Aws::S3::S3Client&)>;

  S3Sender(std::shared_ptr<S3Access> access, std::shared_ptr<StoreTraffic> traffic);

  /// Runs `attempt` until it succeeds or cannot. It follows a bucket to its region, and renews
  /// refused keys once. A failure reads "cannot `action` `path`: ...".
  Result<void> Send(std::string_view action, const std::string& path, const Attempt& attempt,
                    std::optional<int> max_attempts = {});

 private:
  struct Connection;

  std::shared_ptr<Connection> Connect(S3Settings settings, const std::string& bucket);
  bool FollowRegion(const std::string& bucket, const Connection& used, const S3Refusal& refusal);

  std::shared_ptr<S3Access> access_;
  std::shared_ptr<StoreTraffic> traffic_;
  int max_attempts_;

  std::mutex mutex_;
  std::vector<std::shared_ptr<Connection>> connections_;  ///< Oldest first.
  std::map<std::string, std::string> bucket_regions_;
};

}  // namespace esker
