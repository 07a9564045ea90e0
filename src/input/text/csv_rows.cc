#include "input/text/csv_rows.h"

#include <cstring>

namespace esker::input {
namespace {

constexpr size_t kNone = std::string_view::npos;

constexpr bool IsLineEnd(char letter) { return letter == '\n' || letter == '\r'; }

bool OpensField(std::string_view text, size_t quote, CsvDialect dialect) {
  while (dialect.spaced && quote > 0 && text[quote - 1] == ' ') --quote;
  return quote == 0 || text[quote - 1] == dialect.separator || IsLineEnd(text[quote - 1]);
}

size_t ClosingQuote(std::string_view text, size_t opening) {
  size_t quote = text.find('"', opening + 1);
  while (quote != kNone && quote + 1 < text.size() && text[quote + 1] == '"') {
    quote = text.find('"', quote + 2);
  }
  return quote;
}

}  // namespace

CsvRows::CsvRows(std::string_view text, CsvDialect dialect)
    : begin_(text.data()),
      end_(begin_ + text.size()),
      at_(begin_),
      row_start_(begin_),
      dialect_(dialect) {
  for (const char letter : {dialect.separator, '\n', '\r'}) {
    ends_field_[static_cast<uint8_t>(letter)] = true;
  }
}

CsvRows::Outcome CsvRows::Next(std::vector<Cell>& fields) {
  const char* at = at_;
  while (at != end_ && IsLineEnd(*at)) ++at;
  row_start_ = at_ = at;
  if (at == end_) return Outcome::kEnd;
  do {
    while (dialect_.spaced && *at == ' ') ++at;
    if (*at == '"') {
      if (const Outcome outcome = QuotedField(at, fields); outcome != Outcome::kRow) return outcome;
    } else {
      const char* start = at;
      while (!ends_field_[static_cast<uint8_t>(*at)]) ++at;
      fields.emplace_back().text = {start, at};
    }
  } while (*at++ == dialect_.separator);
  at_ = at;
  return Outcome::kRow;
}

CsvRows::Outcome CsvRows::QuotedField(const char*& at, std::vector<Cell>& fields) {
  const std::string_view rest(at, end_);
  const size_t closing = ClosingQuote(rest, 0);
  if (closing == kNone) return Outcome::kOpenQuote;
  std::string_view text = rest.substr(1, closing - 1);
  if (text.contains('"')) {
    std::string& plain = unescaped_.emplace_back();
    for (size_t quote = text.find('"'); quote != kNone; quote = text.find('"')) {
      plain += text.substr(0, quote + 1);
      text.remove_prefix(quote + 2);
    }
    text = plain += text;
  }
  fields.push_back({text, Cell::Kind::kQuoted});
  at += closing + 1;
  while (*at == ' ' && dialect_.separator != ' ') ++at;
  return ends_field_[static_cast<uint8_t>(*at)] ? Outcome::kRow : Outcome::kTextAfterQuote;
}

std::string CsvRows::Complaint(Outcome outcome) {
  return outcome == Outcome::kOpenQuote
             ? "a quote is opened and never closed"
             : "text follows a closing quote; inside quotes, a quote is written twice";
}

size_t CutAtLastCsvRow(std::string_view text, CsvDialect dialect) {
  size_t whole = 0;
  size_t outside = 0;
  while (true) {
    size_t quote = text.find('"', outside);
    while (quote != kNone && !OpensField(text, quote, dialect)) quote = text.find('"', quote + 1);
    for (size_t end = std::min(quote, text.size()); end > outside; --end) {
      if (IsLineEnd(text[end - 1])) {
        whole = end;
        break;
      }
    }
    if (quote != kNone) quote = ClosingQuote(text, quote);
    if (quote == kNone) return whole;
    outside = quote + 1;
  }
}

}  // namespace esker::input
