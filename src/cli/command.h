#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "ops/context.h"

namespace esker {

/// One positional argument ("TABLE"), option ("--where") or switch.
struct Argument {
  std::string name;
  std::string value_name;  ///< "EXPR"; empty for a switch or a positional argument.
  std::string help;
  /// Takes each value given; a switch's is empty.
  std::function<Result<void>(const std::string& value)> set;
  bool required = false;
  bool repeats = false;
};

/// What a command prints: `json` under --json, otherwise `text`.
struct Outcome {
  Json json = Json::object();
  std::string text;
  /// For work that was done in part: it is printed as well, and the exit status is 1.
  std::optional<Error> failure;
};

/// A subcommand. Its arguments write into state that `run` shares and keeps alive.
struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Argument> arguments;
  bool takes_now = false;  ///< Whether --now applies.
  std::function<Result<Outcome>(Context& context, bool json)> run;
};

Argument Positional(std::string name, std::string help, std::string& target);
Argument Positionals(std::string name, std::string help, std::vector<std::string>& target);
Argument Switch(std::string name, std::string help, bool& target);
Argument Required(Argument argument);

/// `Target` takes a std::string: a string, or an optional one.
template <typename Target>
Argument TextOption(std::string name, std::string value_name, std::string help, Target& target) {
  return {std::move(name), std::move(value_name), std::move(help),
          [&target](const std::string& value) -> Result<void> {
            target = value;
            return {};
          }};
}

/// `parse` is a function such as ParseBytes, ParseDuration, ParseInstant or ParseCount.
template <typename Target, typename Parse>
Argument ParsedOption(std::string name, std::string value_name, std::string help, Target& target,
                      Parse parse) {
  return {std::move(name), std::move(value_name), std::move(help),
          [&target, parse](const std::string& value) -> Result<void> {
            target = ESKER_TRY(parse(value));
            return {};
          }};
}

/// A whole number from 1 to a billion.
Result<int> ParseCount(std::string_view text);

/// "a, b" as its trimmed parts; a comma between double quotes is part of a name.
Result<std::vector<std::string>> ParseList(std::string_view text);

}  // namespace esker
