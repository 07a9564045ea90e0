#pragma once

#include <mutex>
#include <string_view>

namespace esker {

/// Standard error: messages, and below them a progress bar if it is a terminal. Thread-safe.
class Terminal {
 public:
  void Say(std::string_view label, std::string_view message);
  void ShowProgress(double share_done);
  void EndProgress();

 private:
  void EraseBar();

  std::mutex mutex_;
  int percent_shown_ = -1;
};

}  // namespace esker
