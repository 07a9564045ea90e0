#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>

namespace esker {

void Terminal::Say(std::string_view label, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  EraseBar();
  std::cerr << label << ": " << message << '\n';
}

void Terminal::ShowProgress(double share_done) {
  static const bool kIsTerminal = isatty(STDERR_FILENO) == 1;
  const int percent = std::clamp(static_cast<int>(share_done * 100), 0, 100);
  const std::scoped_lock lock(mutex_);
  if (!kIsTerminal || percent == percent_shown_) return;
  percent_shown_ = percent;
  std::string bar(percent / 2, '#');
  bar.resize(50, '.');
  std::cerr << "\r[" << bar << "] " << percent << "%\x1b[K";
}

void Terminal::EndProgress() {
  const std::scoped_lock lock(mutex_);
  EraseBar();
}

void Terminal::EraseBar() {
  if (percent_shown_ >= 0) std::cerr << "\r\x1b[K";
  percent_shown_ = -1;
}

}  // namespace esker
