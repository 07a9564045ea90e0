#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>

namespace esker {
namespace {

thread_local const ThreadPool* current_pool = nullptr;

}  // namespace

struct ThreadPool::Loop {
  const std::function<Result<void>(size_t)>& body;
  size_t count;
  size_t next = 0;
  size_t running = 0;
  Result<void> result;
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 0; i < threads; ++i) workers_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
}

int ThreadPool::parallelism() const { return std::max(1, static_cast<int>(workers_.size())); }

void ThreadPool::Submit(std::move_only_function<void()> job) {
  if (workers_.empty()) {
    job();
    return;
  }
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  changed_.notify_all();
}

Result<void> ThreadPool::ForEach(size_t count, const std::function<Result<void>(size_t)>& body) {
  if (count == 0) return {};
  Loop loop{.body = body, .count = count};
  std::unique_lock lock(mutex_);
  loops_.push_back(&loop);
  changed_.notify_all();
  // An outside caller only waits, so that no more threads are busy than were asked for.
  const bool works = current_pool == this || workers_.empty();
  while (works && loop.next < loop.count) Step(loop, lock);
  changed_.wait(lock, [&] { return loop.next == loop.count && loop.running == 0; });
  return std::move(loop.result);
}

void ThreadPool::Step(Loop& loop, std::unique_lock<std::mutex>& lock) {
  const size_t index = loop.next++;
  ++loop.running;
  if (loop.next == loop.count) loops_.remove(&loop);
  lock.unlock();
  auto result = Catching(ErrorKind::kUnavailable, "worker", [&] { return loop.body(index); });
  lock.lock();
  if (!result && loop.result) {
    loop.result = std::move(result);
    loop.next = loop.count;
    loops_.remove(&loop);
  }
  if (--loop.running == 0 && loop.next == loop.count) changed_.notify_all();
}

void ThreadPool::Work() {
  current_pool = this;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return !loops_.empty() || !jobs_.empty() || stopping_; });
    if (!loops_.empty()) {
      Step(*loops_.front(), lock);
    } else if (!jobs_.empty()) {
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      job = nullptr;
      lock.lock();
    } else {
      return;
    }
  }
}

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace esker
