#include "cli/parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "base/units.h"
#include "base/version.h"

namespace esker {
namespace {

constexpr int64_t kLeastMemory = 16 * kMiB;
constexpr int kMostThreads = 1024;

Result<int64_t> ParseMemory(std::string_view text) {
  const int64_t bytes = ESKER_TRY(ParseBytes(text));
  if (bytes < kLeastMemory) return Fail(ErrorKind::kUsage, "'{}' is below the least, 16MB", text);
  return bytes;
}

Result<int64_t> ParseFileSize(std::string_view text) {
  const int64_t bytes = ESKER_TRY(ParseBytes(text));
  if (bytes < kKiB) return Fail(ErrorKind::kUsage, "'{}' is below the least, 1KB", text);
  return bytes;
}

Result<int> ParseThreads(std::string_view text) {
  const int threads = ESKER_TRY(ParseCount(text));
  if (threads > kMostThreads) return Fail(ErrorKind::kUsage, "at most {}", kMostThreads);
  return threads;
}

void AddArgument(CLI::App& app, const Argument& argument, const std::string& group) {
  const auto set = [argument](const std::string& value) {
    const auto result = argument.set(value);
    if (!result) throw CLI::ValidationError(argument.name, result.error().message);
  };
  if (argument.name.starts_with('-') && argument.value_name.empty()) {
    app.add_flag_callback(argument.name, [set] { set(""); }, argument.help)->group(group);
    return;
  }
  CLI::Option* option = app.add_option(argument.name, CLI::callback_t(), argument.help)->each(set);
  option->type_name(argument.value_name)->required(argument.required)->group(group);
  if (argument.repeats) option->expected(1, -1)->allow_extra_args(argument.value_name.empty());
}

}  // namespace

std::vector<Argument> CommonArguments(const Command& command, CommonOptions& options) {
  Settings& settings = options.settings;
  std::vector<Argument> arguments = {
      Switch("--json", "Print one JSON object", options.json),
      Switch("--strict", "Fail where the target cannot express the plan", settings.strict),
      ParsedOption("--memory", "SIZE", "Memory for rows; the rest spills to TMPDIR (512MB)",
                   settings.memory_bytes, ParseMemory),
      ParsedOption("--threads", "N", "Threads (one for each core)", settings.threads, ParseThreads),
      ParsedOption("--row-group-rows", "N", "Rows in a row group (chosen from the data)",
                   settings.row_group_rows, ParseCount),
      ParsedOption("--file-size", "SIZE", "Size at which a new file starts (256MB)",
                   settings.file_bytes, ParseFileSize),
      TextOption("--cache", "DIR", "Keep copies of remote files in this folder", settings.cache),
      ParsedOption("--cache-size", "SIZE", "The most that the cache may hold (10GB)",
                   settings.cache_bytes, ParseBytes),
      TextOption("--catalog", "URI|NAME", "The Iceberg catalog that TABLE is named in",
                 settings.catalog)};
  if (command.takes_now) {
    arguments.push_back(
        ParsedOption("--now", "TIME", "Act as at this time", settings.now_ms, ParseInstant));
  }
  return arguments;
}

Result<Invocation> ParseCommandLine(std::span<const char* const> words,
                                    const std::vector<Command>& commands, CommonOptions& common) {
  CLI::App app("Lays out time-series tables, and keeps them laid out.", "esker");
  app.set_version_flag("--version", "esker " + std::string(Version()));
  app.require_subcommand(1);
  std::vector<std::string> names;
  for (const Command& command : commands) {
    names.push_back(command.name);
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    sub.footer("Example:\n  " + command.example);
    sub.get_formatter()->enable_footer_formatting(false);
    for (const Argument& argument : command.arguments) AddArgument(sub, argument, "OPTIONS");
    for (const Argument& argument : CommonArguments(command, common)) {
      AddArgument(sub, argument, "COMMON OPTIONS");
    }
  }
  if (words.size() > 1 && words[1][0] != '-' && !std::ranges::contains(names, words[1])) {
    return Fail(ErrorKind::kUsage, "there is no command '{}'; did you mean '{}'?", words[1],
                NearestWord(words[1], names));
  }
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::CallForVersion& version) {
    return Invocation{.help = std::string(version.what()) + "\n"};
  } catch (const CLI::CallForHelp&) {
    return Invocation{.help = app.help()};
  } catch (const CLI::ParseError& error) {
    return Fail(ErrorKind::kUsage, "{}; see --help", error.what());
  }
  const std::string& chosen = app.get_subcommands().front()->get_name();
  return Invocation{.command = &*std::ranges::find(commands, chosen, &Command::name)};
}

}  // namespace esker
