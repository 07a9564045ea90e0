#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "base/result.h"

namespace esker {

/// A fixed set of workers. A free worker helps a running loop before it starts a new job, so
/// work that already holds memory ends first.
class ThreadPool {
 public:
  /// With no threads, everything runs at once on the caller, in a repeatable order.
  explicit ThreadPool(int threads);

  /// Finishes the queued jobs first.
  ~ThreadPool();

  /// How many jobs run at once; at least 1.
  [[nodiscard]] int parallelism() const;

  /// Queues `job`, which must not throw.
  void Submit(std::move_only_function<void()> job);

  /// Calls `body` for 0 to `count` - 1, starting them in order, and waits. The first failure
  /// stops further starts and is returned. Loops may nest.
  Result<void> ForEach(size_t count, const std::function<Result<void>(size_t)>& body);

 private:
  struct Loop;

  void Work();

  /// Runs one step of `loop`. `lock` is held on entry and on return.
  void Step(Loop& loop, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Loop*> loops_;  ///< Those with steps not yet started, oldest first.
  std::deque<std::move_only_function<void()>> jobs_;
  bool stopping_ = false;
  std::vector<std::jthread> workers_;
};

/// The cores that this process may use.
int AvailableCores();

}  // namespace esker
