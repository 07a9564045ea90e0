#include "ops/rewrite_runner.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/telemetry.h"
#include "engine/order/arrange.h"
#include "ops/archive_state.h"
#include "store/cache/caching_store.h"
#include "table/commit.h"

namespace esker {
namespace {

/// Finished tasks wait this long for company, or ten times what the last commit took, so that a
/// table of many small partitions does not get a version for each.
constexpr int64_t kCommitIntervalMillis = 1000;

/// What decoding usually makes of a compressed byte. A wrong guess only causes a spill.
constexpr int64_t kDecodedPerStoredByte = 3;

int64_t StoredBytes(const RewriteTask& task) {
  int64_t bytes = 0;
  for (const DataFile& file : task.inputs) bytes += file.bytes;
  return bytes;
}

class Runner {
 public:
  Runner(Context& context, const TablePtr& base, std::span<const RewriteTask* const> tasks,
         const OptimizeOptions& options)
      : context_(context),
        base_(base),
        tasks_(tasks),
        options_(options),
        started_ms_(tasks.size()) {
    results_.latest = base;
    results_.committed.assign(tasks.size(), Fail(ErrorKind::kUnavailable, "stopped on request"));
    for (const RewriteTask* task : tasks) bytes_ += StoredBytes(*task);
  }

  RewriteResults Run() && {
    const int lanes = options_.run_remotely ? options_.remote_tasks : context_.pool().parallelism();
    {
      // These threads only steer; the work is the pool's.
      std::vector<std::jthread> others;
      for (int i = 1; i < std::min<int64_t>(lanes, std::ssize(tasks_)); ++i) {
        others.emplace_back([this, span = Span::Current()] {
          const WithinSpan within(span);
          Work();
        });
      }
      Work();
    }
    CommitFinished();
    return std::move(results_);
  }

 private:
  /// An even share of the memory for each thread's task, or a multiple of it for a large one.
  [[nodiscard]] int64_t MemoryFor(const RewriteTask& task) const {
    if (options_.run_remotely) return 0;
    const int64_t all = context_.settings().memory_bytes;
    int64_t needed = kDecodedPerStoredByte * StoredBytes(task);
    const int64_t per_row = ArrangeBytesPerRow(task.job.schema, task.job.order);
    for (const DataFile& file : task.inputs)
      needed += per_row * file.rows.value_or(file.bytes / 16);
    const int64_t share =
        all / std::min<int64_t>(context_.pool().parallelism(), std::ssize(tasks_));
    return std::min(all, std::max<int64_t>(1, ((needed * 5 / 4) + share - 1) / share) * share);
  }

  void Work() {
    std::unique_lock lock(mutex_);
    while (true) {
      freed_.wait(lock, [&] {
        return next_ == tasks_.size() ||
               memory_used_ + MemoryFor(*tasks_[next_]) <= context_.settings().memory_bytes;
      });
      if (next_ == tasks_.size() || !context_.CheckStop()) return;
      const size_t index = next_++;
      const int64_t memory = MemoryFor(*tasks_[index]);
      memory_used_ += memory;
      started_ms_[index] = context_.clock().NowMillis();
      lock.unlock();
      auto files = Catching(ErrorKind::kUnavailable, base_->info().name,
                            [&] { return Execute(*tasks_[index], memory); });
      lock.lock();
      memory_used_ -= memory;
      freed_.notify_all();
      if (files) finished_.push_back(index);
      results_.committed[index] = std::move(files);
      bytes_done_ += StoredBytes(*tasks_[index]);
      if (context_.on_progress) {
        context_.on_progress(static_cast<double>(bytes_done_) / static_cast<double>(bytes_ + 1));
      }
      if (context_.clock().NowMillis() < next_commit_ms_) continue;
      lock.unlock();
      CommitFinished();
      lock.lock();
    }
  }

  [[nodiscard]] Result<std::vector<DataFile>> Execute(const RewriteTask& task,
                                                      int64_t memory) const {
    if (options_.run_remotely)
      return ParseTaskResult(ESKER_TRY(options_.run_remotely(SerialiseTask(task))));
    EngineEnv env = MakeEngineEnv(context_, WithoutFilling(base_->env().store));
    env.memory_bytes = memory;
    if (tasks_.size() == 1) env.on_progress = context_.on_progress;
    return RunTask(task, env);
  }

  void CommitFinished() {
    const std::scoped_lock committing(commit_mutex_);
    std::vector<size_t> in_place;
    std::vector<size_t> moved;
    {
      const std::scoped_lock lock(mutex_);
      for (const size_t index : std::exchange(finished_, {})) {
        (tasks_[index]->job.partition ? in_place : moved).push_back(index);
      }
    }
    const int64_t start = context_.clock().NowMillis();
    CommitTogether(in_place);
    CommitTogether(moved);
    const int64_t end = context_.clock().NowMillis();
    const std::scoped_lock lock(mutex_);
    next_commit_ms_ = end + std::max(kCommitIntervalMillis, 10 * (end - start));
  }

  void CommitTogether(std::span<const size_t> indices) {
    if (indices.empty()) return;
    const Change change = MakeChange(indices);
    CommitOptions commit{
        .started_ms = started_ms_[std::ranges::min(indices)],
        .still_valid =
            [&](const Table& newer) { return CheckNotHeld(newer.info(), change.removed); },
        .discard_on_failure = indices.size() == 1,
        .known_version = results_.latest};
    const auto committed = Catching(ErrorKind::kCommitUnknown, base_->info().name,
                                    [&] { return Commit(base_, change, commit); });
    if (committed) {
      results_.latest = committed->table;
      if (options_.on_commit) options_.on_commit(committed->table, change.added);
    } else if (indices.size() > 1 && committed.error().kind != ErrorKind::kCommitUnknown) {
      // Only the tasks that are in conflict should lose their work.
      CommitTogether(indices.first(indices.size() / 2));
      CommitTogether(indices.subspan(indices.size() / 2));
    } else {
      for (const size_t index : indices)
        results_.committed[index] = std::unexpected(committed.error());
    }
  }

  [[nodiscard]] Change MakeChange(std::span<const size_t> indices) const {
    Change change{.operation = Operation::kRewrite};
    const LayoutJob& first = tasks_[indices[0]]->job;
    if (first.partition) change.read_version = base_->info().version;
    for (const SortField& field : first.order.fields)
      change.clustered_by.push_back(field.source_id);
    for (const size_t index : indices) {
      const RewriteTask& task = *tasks_[index];
      if (task.job.order != first.order || !task.job.claims_order) change.clustered_by.clear();
      std::ranges::copy(task.inputs, std::back_inserter(change.removed));
      std::ranges::copy(*results_.committed[index], std::back_inserter(change.added));
    }
    return change;
  }

  Context& context_;
  const TablePtr& base_;
  std::span<const RewriteTask* const> tasks_;
  const OptimizeOptions& options_;
  int64_t bytes_ = 0;

  // A task's own elements pass from the thread that ran it to the one that commits it.
  std::vector<int64_t> started_ms_;
  RewriteResults results_;
  std::mutex commit_mutex_;  ///< Guards `results_.latest`. Taken before `mutex_`.

  std::mutex mutex_;  ///< Guards all below.
  std::condition_variable freed_;
  size_t next_ = 0;
  int64_t memory_used_ = 0;
  int64_t bytes_done_ = 0;
  int64_t next_commit_ms_ = context_.clock().NowMillis() + kCommitIntervalMillis;
  std::vector<size_t> finished_;
};

}  // namespace

RewriteResults RunAndCommit(Context& context, const TablePtr& base,
                            std::span<const RewriteTask* const> tasks,
                            const OptimizeOptions& options) {
  return Runner(context, base, tasks, options).Run();
}

}  // namespace esker
