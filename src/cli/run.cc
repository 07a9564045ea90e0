#include "cli/run.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <stop_token>
#include <thread>

#include "cli/commands.h"
#include "cli/parse.h"
#include "cli/terminal.h"
#include "telemetry/tracing.h"

namespace esker {
namespace {

/// The first SIGINT or SIGTERM asks for a clean stop; a second ends the process at once. Call it
/// before any other thread starts, so that all of them inherit the mask.
std::stop_token WatchSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A write past a size limit then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const std::stop_source source;
  std::thread([signals, source] {
    int number = 0;
    sigwait(&signals, &number);
    source.request_stop();
    sigwait(&signals, &number);
    std::_Exit(128 + number);
  }).detach();
  return source.get_token();
}

Outcome Execute(std::span<const char* const> words, CommonOptions& common, Terminal& terminal) {
  std::vector<std::string> warnings;
  auto outcome = Catching(ErrorKind::kUnavailable, "esker", [&]() -> Result<Outcome> {
    const std::vector<Command> commands = AllCommands();
    const Invocation invocation = ESKER_TRY(ParseCommandLine(words, commands, common));
    if (invocation.command == nullptr) {
      common.json = false;
      return Outcome{.text = invocation.help};
    }
    std::stop_token stop = WatchSignals();
    const auto context = ESKER_TRY(Context::Make(common.settings));
    context->stop = std::move(stop);
    context->on_warning = [&](const std::string& message) { terminal.Say("warning", message); };
    context->on_progress = [&](double share) { terminal.ShowProgress(share); };
    auto result = RunTraced(*invocation.command, *context, common.json);
    warnings = context->TakeWarnings();
    return result;
  });
  if (!outcome) outcome = Outcome{.failure = outcome.error()};
  if (!warnings.empty() && !outcome->json.contains("warnings"))
    outcome->json["warnings"] = warnings;
  return *std::move(outcome);
}

}  // namespace

void HideCredentials(std::span<const char* const> words, std::string& message) {
  for (const std::string_view word : words) {
    const size_t scheme = word.find("://");
    if (scheme == std::string_view::npos) continue;
    const std::string_view rest = word.substr(scheme + 3);
    const size_t at = rest.rfind('@');
    const bool has_password = at != std::string_view::npos && rest.find(':') < at;
    if (!has_password && !rest.contains("password=")) continue;
    for (size_t found = 0; (found = message.find(rest)) != std::string::npos;) {
      message.replace(found, rest.size(), "...");
    }
  }
}

Result<Outcome> RunTraced(const Command& command, Context& context, bool json) {
  const Tracing tracing([&](const std::string& message) { context.Warn(message); });
  return command.run(context, json);
}

int RunProgram(std::span<const char* const> words) {
  // Known beforehand, so that wrong usage is reported as JSON too.
  CommonOptions common{.json = std::ranges::contains(words, std::string_view("--json"))};
  Terminal terminal;
  Outcome outcome = Execute(words, common, terminal);
  terminal.EndProgress();
  if (outcome.failure) {
    HideCredentials(words, outcome.failure->message);
    outcome.json["error_kind"] = ErrorKindName(outcome.failure->kind);
    outcome.json["message"] = outcome.failure->message;
  }
  if (common.json) outcome.text = ShowJson(outcome.json);
  if (!outcome.text.empty() && !outcome.text.ends_with('\n')) outcome.text += '\n';
  if (!(std::cout << outcome.text << std::flush)) {
    terminal.Say("error", "cannot write to standard output");
    return 1;
  }
  if (!outcome.failure) return 0;
  terminal.Say(std::format("error ({})", ErrorKindName(outcome.failure->kind)),
               outcome.failure->message);
  return outcome.failure->kind == ErrorKind::kUsage ? 2 : 1;
}

}  // namespace esker
