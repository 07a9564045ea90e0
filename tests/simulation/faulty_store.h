#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "dice.h"
#include "job.h"
#include "scheduler.h"
#include "store/store.h"

namespace esker::simulation {

/// How often things go wrong, in hundredths.
struct FaultRates {
  int call = 0;    ///< Any call fails, or its process dies.
  int commit = 0;  ///< The same for a conditional write, where more can go wrong.
  int lag = 0;     ///< A commit is held up while others run; any other call, a fiftieth as often.
  int stall = 0;   ///< A process is held up until the next round, which may be days later.
};

/// What the stores of all processes share. It outlives them.
struct Network {
  Dice& dice;
  Scheduler& scheduler;
  std::shared_ptr<Store> store;
  FaultRates rates;

  // Called as soon as the shared store has changed, before any other process runs.
  std::function<void(Job& job, const std::string& path)> on_write;
  std::function<void(Job& job, const std::string& path)> on_delete;

  std::function<void(const Job& job, std::string_view call, std::string_view path)> on_call;
  std::function<void(const Job& job, std::string_view fault)> on_fault;
};

/// The shared store as one job sees it. Other processes may run before each call. A call
/// may fail, lose its reply, be sent twice or arrive late, as far as store.h allows.
/// Once the job has crashed, nothing that it does has any effect.
std::shared_ptr<Store> MakeFaultyStore(Network& network, Job& job);

}  // namespace esker::simulation
