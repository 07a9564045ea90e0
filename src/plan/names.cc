// Column names as users type them: quoting, and sort directions.

#include "plan/names.h"

#include "base/text.h"
#include "plan/plan.h"

namespace esker {
namespace {

bool StartsQuoted(std::string_view text) { return text.starts_with('"') || text.starts_with('`'); }

/// Removes the last word of `text` if it is `word` and something comes before it.
bool TakeLastWord(std::string_view& text, std::string_view word) {
  const size_t space = text.find_last_of(" \t");
  if (space == std::string_view::npos || !EqualsIgnoringCase(text.substr(space + 1), word)) {
    return false;
  }
  text = Trim(text.substr(0, space));
  return true;
}

void TakeDirection(std::string_view& text, SortColumn& column) {
  std::string_view rest = text;
  const bool first = TakeLastWord(rest, "first");
  if ((first || TakeLastWord(rest, "last")) && TakeLastWord(rest, "nulls")) {
    column.nulls_first = first;
    text = rest;
  }
  column.descending = TakeLastWord(text, "desc");
  if (!column.descending) TakeLastWord(text, "asc");
}

}  // namespace

std::string Enclose(std::string_view text, char open, char close) {
  std::string out(1, open);
  for (const char letter : text) out.append(letter == close ? 2 : 1, letter);
  return out + close;
}

std::optional<std::string> TakeEnclosed(std::string_view& rest, char close) {
  std::string text;
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == close) {
      ++i;
      if (!rest.substr(i).starts_with(close)) {
        rest.remove_prefix(i);
        return text;
      }
    }
    text += rest[i];
  }
  return std::nullopt;
}

Result<SortColumn> ParseSortColumn(std::string_view text) {
  SortColumn column;
  std::string_view rest = Trim(text);
  TakeDirection(rest, column);
  if (StartsQuoted(rest)) {
    column.name = TakeEnclosed(rest, rest.front()).value_or("");
    if (!rest.empty()) column.name.clear();
  } else {
    column.name = rest;
  }
  if (column.name.empty()) {
    return Fail(ErrorKind::kInvalidPlan,
                "'{}' is not a sort column; write NAME [asc|desc] [nulls first|last]", text);
  }
  return column;
}

Result<std::vector<SortColumn>> ParseSortColumns(std::string_view text) {
  std::vector<SortColumn> columns;
  while (true) {
    text = Trim(text);
    std::string_view rest = text;
    if (StartsQuoted(rest)) TakeEnclosed(rest, rest.front());
    const size_t comma = text.find(',', text.size() - rest.size());
    columns.push_back(ESKER_TRY(ParseSortColumn(text.substr(0, comma))));
    if (comma == std::string_view::npos) return columns;
    text.remove_prefix(comma + 1);
  }
}

std::string FormatSortColumn(const SortColumn& column) {
  const std::string direction =
      std::string(column.descending ? " desc" : "") + (column.nulls_first ? " nulls first" : "");
  std::string plain = column.name + direction;
  if (!column.name.contains(',') && ParseSortColumn(plain) == column) return plain;
  return Enclose(column.name, '"', '"') + direction;
}

}  // namespace esker
