#include "store/open_store.h"

#include <iterator>
#include <map>

#include "store/local_store.h"

namespace esker {
namespace {

class RoutingStore final : public Store {
 public:
  RoutingStore() : local_(MakeLocalStore(traffic_)) {}

  Result<std::shared_ptr<ObjectReader>> Open(const std::string& path,
                                             int64_t known_bytes) override {
    return ESKER_TRY(Route(path))->Open(path, known_bytes);
  }
  Result<std::string> Get(const std::string& path) override {
    return ESKER_TRY(Route(path))->Get(path);
  }
  Result<ObjectInfo> Stat(const std::string& path) override {
    return ESKER_TRY(Route(path))->Stat(path);
  }
  Result<std::vector<ObjectInfo>> List(const std::string& folder,
                                       const ListOptions& options) override {
    return ESKER_TRY(Route(folder))->List(folder, options);
  }
  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    return ESKER_TRY(Route(path))->Create(path);
  }
  Result<void> PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return ESKER_TRY(Route(path))->PutIfAbsent(path, bytes);
  }
  Result<void> Replace(const std::string& path, std::string_view bytes) override {
    return ESKER_TRY(Route(path))->Replace(path, bytes);
  }

  std::vector<DeleteFailure> Delete(std::span<const std::string> paths) override {
    std::vector<DeleteFailure> failures;
    std::map<Store*, std::vector<std::string>> batches;
    for (const std::string& path : paths) {
      if (auto store = Route(path)) {
        batches[*store].push_back(path);
      } else {
        failures.push_back({path, std::move(store).error()});
      }
    }
    for (const auto& [store, batch] : batches) {
      std::ranges::move(store->Delete(batch), std::back_inserter(failures));
    }
    return failures;
  }

  [[nodiscard]] const StoreTraffic& traffic() const override { return *traffic_; }

 private:
  Result<Store*> Route(const std::string& path) {
    // The system would stop reading at the zero, and so reach another file.
    if (path.contains('\0')) {
      return Fail(ErrorKind::kCorrupt, "the path that starts {} holds a zero byte", path.c_str());
    }
    if (path.starts_with('/')) return local_.get();
    return Fail(ErrorKind::kUnsupported, "{} is neither an absolute local path nor in s3://", path);
  }

  std::shared_ptr<StoreTraffic> traffic_ = std::make_shared<StoreTraffic>();
  std::shared_ptr<Store> local_;
};

}  // namespace

Result<std::shared_ptr<Store>> OpenStore(const StoreOptions&) {
  return std::make_shared<RoutingStore>();
}

}  // namespace esker
