#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "dice.h"

namespace esker::simulation {

/// Runs processes one at a time, in an order that the dice decide, and is their clock. Only the
/// process that runs may call it, so what processes share needs no lock.
class Scheduler final : public Clock {
 public:
  /// At each Yield, the turn is given away `switch_percent` times in a hundred.
  Scheduler(Dice& dice, int switch_percent) : dice_(dice), switch_percent_(switch_percent) {}

  void Spawn(std::function<void()> body);

  /// Wakes the stalled processes, and returns once every process has ended or stalled.
  void RunRound();

  void Yield();

  /// Lets all the processes that do not lag themselves finish first.
  void Lag();

  /// Puts the calling process aside until the next round.
  void Stall();

  [[nodiscard]] int64_t NowMillis() const override { return now_ms_; }
  void Sleep(int64_t millis) override;

 private:
  struct Process {
    bool ready = true;
    bool lags = false;
    bool ended = false;
    std::condition_variable turn;
    std::jthread thread;
  };

  /// Gives the turn to any process that is ready or, with none, to the caller of RunRound.
  void PassTurn();
  void AwaitTurn(Process& process);

  Dice& dice_;
  const int switch_percent_;
  int64_t now_ms_ = 1'775'001'600'000;
  std::mutex mutex_;  ///< Guards `running_`.
  Process outside_;
  Process* running_ = &outside_;
  std::list<Process> processes_;
};

}  // namespace esker::simulation
