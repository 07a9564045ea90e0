#include "faulty_store.h"

#include "store/forwarding_store.h"

namespace esker::simulation {
namespace {

enum class Fault : uint8_t {
  kNone,
  kRefused,
  kOutage,
  kCrashBefore,
  // Only a write can meet these.
  kCrashAfter,
  kReplyLost,
  // Only a conditional write can meet these.
  kSentTwice,
  kRequestLost,
  kRequestLate,
};

constexpr auto kFaultNames = std::to_array<std::string_view>(
    {"", "refused", "outage", "crash before a call", "crash after a write", "reply lost",
     "sent twice", "request lost", "request late"});

class FaultyStore final : public ForwardingStore {
 public:
  FaultyStore(Network& network, Job& job)
      : ForwardingStore(network.store), network_(network), job_(job) {}

  Result<std::shared_ptr<ObjectReader>> Open(const std::string& path, int64_t bytes) override {
    ESKER_TRY(BeforeRead("open", path));
    return std::make_shared<Reader>(*this, path, ESKER_TRY(inner().Open(path, bytes)));
  }

  Result<std::string> Get(const std::string& path) override {
    ESKER_TRY(BeforeRead("get", path));
    return inner().Get(path);
  }

  Result<ObjectInfo> Stat(const std::string& path) override {
    ESKER_TRY(BeforeRead("stat", path));
    return inner().Stat(path);
  }

  Result<std::vector<ObjectInfo>> List(const std::string& folder,
                                       const ListOptions& options) override {
    ESKER_TRY(BeforeRead("list", folder));
    return inner().List(folder, options);
  }

  Result<std::unique_ptr<ObjectWriter>> Create(const std::string& path) override {
    return std::make_unique<Writer>(*this, path);
  }

  Result<void> PutIfAbsent(const std::string& path, std::string_view bytes) override {
    const auto put = [&network = network_, &job = job_, path, bytes = std::string(bytes)] {
      auto done = network.store->PutIfAbsent(path, bytes);
      if (done) network.on_write(job, path);
      return done;
    };
    const Fault fault = Begin("put if absent", path, Fault::kRequestLate);
    if (fault == Fault::kNone) return put();
    if (fault <= Fault::kCrashBefore) return Failure(ErrorKind::kUnavailable, path);
    if (fault == Fault::kRequestLate) {
      network_.scheduler.Spawn([&network = network_, put] {
        for (int64_t turns = network.dice.Below(30); turns > 0; --turns) network.scheduler.Yield();
        if (network.dice.Percent(network.rates.lag)) network.scheduler.Lag();
        std::ignore = put();
      });
    } else if (fault != Fault::kRequestLost) {
      std::ignore = put();
    }
    if (fault == Fault::kSentTwice) return Failure(ErrorKind::kConflict, path);
    // What hid the answer may also keep the writer from finding it out.
    if (network_.dice.Percent(30)) outage_ = network_.dice.Below(12);
    return Failure(ErrorKind::kCommitUnknown, path);
  }

  Result<void> Replace(const std::string& path, std::string_view bytes) override {
    return Write("replace", path, [&] {
      if (inner().Replace(path, bytes)) network_.on_write(job_, path);
    });
  }

  std::vector<DeleteFailure> Delete(std::span<const std::string> paths) override {
    std::vector<DeleteFailure> failures;
    for (const std::string& path : paths) {
      const auto done = Write("delete", path, [&] {
        if (inner().Delete({&path, 1}).empty()) network_.on_delete(job_, path);
      });
      if (!done) failures.push_back({path, done.error()});
    }
    return failures;
  }

 private:
  class Reader final : public ObjectReader {
   public:
    Reader(FaultyStore& store, std::string path, std::shared_ptr<ObjectReader> inner)
        : store_(store), path_(std::move(path)), inner_(std::move(inner)) {}

    [[nodiscard]] int64_t size() const override { return inner_->size(); }

    Result<void> ReadAt(int64_t offset, std::span<char> out) override {
      ESKER_TRY(store_.BeforeRead("read", path_));
      // In a bucket, having opened a file does not keep it.
      ESKER_TRY(store_.inner().Stat(path_));
      return inner_->ReadAt(offset, out);
    }

   private:
    FaultyStore& store_;
    std::string path_;
    std::shared_ptr<ObjectReader> inner_;
  };

  class Writer final : public ObjectWriter {
   public:
    Writer(FaultyStore& store, std::string path) : store_(store), path_(std::move(path)) {}

    Result<void> Append(std::string_view bytes) override {
      bytes_ += bytes;
      return {};
    }

    Result<void> Finish() override {
      auto done = store_.Write("upload", path_,
                               [&] { std::ignore = store_.inner().PutIfAbsent(path_, bytes_); });
      store_.MaybeStall(path_);
      return done;
    }

   private:
    FaultyStore& store_;
    std::string path_;
    std::string bytes_;
  };

  static std::unexpected<Error> Failure(ErrorKind kind, const std::string& path) {
    return Fail(kind, "{}: an injected fault", path);
  }

  /// Lets others run, and picks a fault up to `worst` or none.
  Fault Begin(std::string_view call, const std::string& path, Fault worst) {
    if (job_.crashed) return Fault::kCrashBefore;
    network_.scheduler.Yield();
    Dice& dice = network_.dice;
    const FaultRates& rates = network_.rates;
    if (dice.Percent(rates.lag) && (worst == Fault::kRequestLate || dice.Percent(2))) {
      network_.on_fault(job_, "lag");
      network_.scheduler.Lag();
    }
    network_.on_call(job_, call, path);
    if (outage_ > 0) {
      --outage_;
      return Fault::kOutage;
    }
    if (!dice.Percent(worst == Fault::kRequestLate ? rates.commit : rates.call))
      return Fault::kNone;
    const auto fault = static_cast<Fault>(1 + dice.Below(static_cast<int>(worst)));
    network_.on_fault(job_, kFaultNames[static_cast<size_t>(fault)]);
    job_.met_fault = true;
    job_.crashed = fault == Fault::kCrashBefore || fault == Fault::kCrashAfter;
    if (fault == Fault::kOutage) outage_ = dice.Below(12);
    return fault;
  }

  /// A writer stalls only over its data files. No writer is safe if it stalls for days between
  /// checking the age of its files and publishing them; docs/guarantees.md says so.
  void MaybeStall(const std::string& path) {
    const bool writes = job_.kind != JobKind::kScan && job_.kind != JobKind::kVacuum;
    if (job_.crashed || (writes && !path.contains("/esker1-"))) return;
    if (stalled_ || !network_.dice.Percent(network_.rates.stall)) return;
    network_.on_fault(job_, "stall");
    stalled_ = true;
    network_.scheduler.Stall();
  }

  Result<void> BeforeRead(std::string_view call, const std::string& path) {
    MaybeStall(path);
    if (Begin(call, path, Fault::kCrashBefore) == Fault::kNone) return {};
    return Failure(ErrorKind::kUnavailable, path);
  }

  Result<void> Write(std::string_view call, const std::string& path,
                     const std::function<void()>& effect) {
    const Fault fault = Begin(call, path, Fault::kReplyLost);
    if (fault == Fault::kNone || fault >= Fault::kCrashAfter) effect();
    if (fault == Fault::kNone) return {};
    return Failure(ErrorKind::kUnavailable, path);
  }

  Network& network_;
  Job& job_;
  int64_t outage_ = 0;  ///< How many more calls fail.
  bool stalled_ = false;
};

}  // namespace

std::shared_ptr<Store> MakeFaultyStore(Network& network, Job& job) {
  return std::make_shared<FaultyStore>(network, job);
}

}  // namespace esker::simulation
