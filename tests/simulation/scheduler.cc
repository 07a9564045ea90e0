#include "scheduler.h"

#include <algorithm>
#include <vector>

namespace esker::simulation {

void Scheduler::Spawn(std::function<void()> body) {
  Process& process = processes_.emplace_back();
  process.thread = std::jthread([this, &process, body = std::move(body)] {
    AwaitTurn(process);
    body();
    process.ready = false;
    process.ended = true;
    PassTurn();
  });
}

void Scheduler::RunRound() {
  for (Process& process : processes_) process.ready = true;
  PassTurn();
  AwaitTurn(outside_);
  processes_.remove_if([](const Process& process) { return process.ended; });
}

void Scheduler::Yield() {
  now_ms_ += dice_.Below(40);
  if (running_ == &outside_ || !dice_.Percent(switch_percent_)) return;
  Process& self = *running_;
  PassTurn();
  AwaitTurn(self);
}

void Scheduler::Lag() {
  Process& self = *running_;
  self.lags = true;
  PassTurn();
  AwaitTurn(self);
  self.lags = false;
}

void Scheduler::Stall() {
  Process& self = *running_;
  self.ready = false;
  PassTurn();
  AwaitTurn(self);
}

void Scheduler::Sleep(int64_t millis) {
  now_ms_ += millis;
  Yield();
}

void Scheduler::PassTurn() {
  std::vector<Process*> ready;
  for (Process& process : processes_) {
    if (process.ready) ready.push_back(&process);
  }
  const auto lags = [](const Process* process) { return process->lags; };
  if (!std::ranges::all_of(ready, lags)) std::erase_if(ready, lags);
  Process* next = ready.empty() ? &outside_ : ready[dice_.Below(std::ssize(ready))];
  const std::scoped_lock lock(mutex_);
  running_ = next;
  next->turn.notify_one();
}

void Scheduler::AwaitTurn(Process& process) {
  std::unique_lock lock(mutex_);
  process.turn.wait(lock, [&] { return running_ == &process; });
}

}  // namespace esker::simulation
