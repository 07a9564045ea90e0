#include <arrow/record_batch.h>
#include <simdjson.h>

#include <array>

#include "base/limits.h"
#include "base/text.h"
#include "engine/rows/short_text.h"
#include "input/column_builder.h"
#include "input/text/text_source.h"

namespace esker::input {
namespace {

namespace json = simdjson::ondemand;

static_assert(kBlockPadding >= simdjson::SIMDJSON_PADDING);

// simdjson throws at malformed text, and ForEachObject catches it. What stops a well-formed row
// takes the same way out.
[[noreturn]] void Refuse(Error error) { throw std::move(error); }

[[noreturn]] void Refuse(std::string message) {
  Refuse({ErrorKind::kInvalidInput, std::move(message)});
}

std::string_view TrimEnd(std::string_view token) {
  while (!token.empty() && static_cast<uint8_t>(token.back()) <= ' ') token.remove_suffix(1);
  return token;
}

constexpr auto kInNumber = [] {
  std::array<bool, 256> table{};
  for (const char letter : std::string_view("0123456789.-+eE")) table[letter] = true;
  return table;
}();

/// A string or a literal; a bare cell for null. Python's NaN and Infinity count as numbers.
[[gnu::always_inline]] inline Cell Scalar(json::value& value, std::string_view token) {
  token = TrimEnd(token);
  if (token.starts_with('"')) {
    if (token.contains('\\')) return Cell{value.get_string(), Cell::Kind::kString};
    value.get_raw_json_string().value();
    return Cell{token.substr(1, token.size() - 2), Cell::Kind::kString};
  }
  if (token == "null") return {};
  const bool number = !token.empty() && token.back() >= '0' && token.back() <= '9' &&
                      std::ranges::all_of(token, [](uint8_t c) { return kInNumber[c]; });
  if (!number && token != "true" && token != "false" && token != "NaN" && token != "Infinity" &&
      token != "-Infinity") {
    Refuse(std::format("{} is not a JSON value", Quoted(token)));
  }
  return Cell{token, Cell::Kind::kLiteral};
}

void ObserveValue(json::value value, Guess& guess, Place& place, int depth);

void ObserveMembers(json::object object, Guess& guess, Place& place, int depth) {
  for (json::field member : object) {
    ++place.field;
    Guess* inner = guess.Member(member.unescaped_key(), place);
    if (inner != nullptr) ObserveValue(member.value(), *inner, place, depth + 1);
  }
}

void ObserveValue(json::value value, Guess& guess, Place& place, int depth) {
  if (guess.is_text()) return;
  if (depth > kMaxTypeDepth) {
    Refuse({ErrorKind::kLimitExceeded,
            std::format("values lie more than {} levels deep; --text COLUMN keeps a column as JSON",
                        kMaxTypeDepth)});
  }
  const std::string_view token = value.raw_json_token();
  if (token.starts_with('{')) {
    guess.ObserveObject();
    ObserveMembers(value.get_object(), guess, place, depth);
  } else if (token.starts_with('[')) {
    Guess& elements = guess.Elements();
    for (json::value element : value.get_array()) ObserveValue(element, elements, place, depth + 1);
  } else if (const Cell cell = Scalar(value, token); cell.kind != Cell::Kind::kBare) {
    guess.Observe(cell, place);
  }
}

/// Routes JSON values to one builder, and to those below it.
class Sink {
 public:
  Sink(ColumnBuilder* builder, std::span<const std::unique_ptr<ColumnBuilder>> parts,
       Surroundings& surroundings)
      : builder_(builder), surroundings_(&surroundings) {
    for (const auto& part : parts) {
      positions_[Lower(part->reading().name)] = parts_.size();
      parts_.emplace_back(part.get(), part->children(), surroundings);
    }
  }

  /// Makes `text` the value of a member that an object lacks.
  void SetDefault(std::string_view member, std::string_view text) {
    const auto found = positions_.find(Lower(member));
    if (found != positions_.end()) parts_[found->second].default_ = text;
  }

  /// Appends an object's members to the parts, each of which has `rows` values so far.
  void AppendMembers(json::object object, int64_t rows) {
    size_t next = 0;
    size_t count = 0;
    for (json::field member : object) {
      if (next >= parts_.size() || !SameText(member.escaped_key(), parts_[next].spelling_)) {
        next = Find(member);
      }
      Sink& part = parts_[next++];
      if (part.builder_->rows() > rows) {
        Refuse(std::format("the key {} occurs twice, in this or another letter case",
                           Quoted(part.builder_->reading().name)));
      }
      part.Append(member.value());
      ++count;
    }
    for (size_t i = 0; count < parts_.size() && i < parts_.size(); ++i) {
      if (parts_[i].builder_->rows() == rows) parts_[i].Put(Cell{parts_[i].default_});
    }
  }

 private:
  size_t Find(json::field& member) {
    const std::string_view spelling = member.escaped_key();
    const std::string_view key = member.unescaped_key();
    const auto found = positions_.find(Lower(key));
    if (found == positions_.end()) {
      surroundings_->guess_failed = true;
      Refuse(std::format("the key {} was not in the first rows", Quoted(key)));
    }
    parts_[found->second].spelling_ = spelling;
    return found->second;
  }

  void Put(const Cell& cell) {
    const Refusal refusal = builder_->Append(cell);
    if (refusal != Refusal::kNone) Refuse(builder_->Explain(cell.text, refusal));
  }

  /// Inlined, since copying a value that was just made stalls the processor.
  [[gnu::always_inline]] void Append(json::value& value) {
    const std::string_view token = value.raw_json_token();
    if (token.starts_with('{') || token.starts_with('[')) {
      AppendNested(value, token);
    } else {
      Put(Scalar(value, token));
    }
  }

  [[gnu::noinline]] void AppendNested(json::value value, std::string_view token) {
    const Reading& reading = builder_->reading();
    const TypeId id = reading.provisional ? TypeId::kUnknown : reading.type.id;
    if (token[0] == '{' && id == TypeId::kStruct) {
      AppendMembers(value.get_object(), builder_->rows());
    } else if (token[0] == '{' && id == TypeId::kMap) {
      for (json::field member : value.get_object()) {
        parts_[0].Put({member.unescaped_key(), Cell::Kind::kQuoted});
        parts_[1].Append(member.value());
      }
    } else if (token[0] == '[' && id == TypeId::kList) {
      for (json::value element : value.get_array()) parts_[0].Append(element);
    } else {
      Put({TrimEnd(value.raw_json()), Cell::Kind::kString});
      return;
    }
    builder_->EndNested();
  }

  ColumnBuilder* builder_;
  Surroundings* surroundings_;
  std::vector<Sink> parts_;
  std::unordered_map<std::string, size_t> positions_;
  std::string_view spelling_ = "\"";  ///< Its key as last written; at first, one that cannot be.
  std::string_view default_;
};

class JsonSource final : public TextSource {
 public:
  using TextSource::TextSource;

  /// A folder's value fills in for the rows that lack its key.
  [[nodiscard]] bool Supplies(std::string_view /*column*/) const override { return true; }

  [[nodiscard]] Schema Columns(const Reading& row) const override {
    return {.fields = row.ToField().children};
  }

 private:
  [[nodiscard]] Result<std::shared_ptr<BlockReader>> OpenBlocks(int64_t bytes) const override {
    return BlockReader::Open(text_, CutAtLastLine, bytes);
  }

  [[nodiscard]] Result<void> ObserveBlock(const Block& block, Guess& row) const override {
    ObserveFolderValues(text_.file.folder_values, setting_.index, row);
    return ForEachObject(block, [&](json::object object, int64_t offset) {
      Place place{setting_.index, offset};
      ObserveMembers(object, row, place, 0);
    });
  }

  [[nodiscard]] Result<BatchPtr> Parse(const Block& block, const Reading& row) const override {
    std::vector<std::unique_ptr<ColumnBuilder>> builders;
    builders.reserve(row.children.size());
    for (const Reading& column : row.children) {
      builders.push_back(ColumnBuilder::Make(column, surroundings(), true));
    }
    Sink sink(nullptr, builders, surroundings());
    for (const auto& [key, value] : text_.file.folder_values) sink.SetDefault(key, value);
    int64_t rows = 0;
    ESKER_TRY(ForEachObject(
        block, [&](json::object object, int64_t) { sink.AppendMembers(object, rows++); }));
    return FinishBatch(builders, rows);
  }

  Result<void> ForEachObject(const Block& block,
                             const std::function<void(json::object, int64_t offset)>& take) const {
    json::parser parser;
    const char line_end = block.text.contains('\n') && !LinesEndInReturns(block.text) ? '\n' : '\r';
    for (std::string_view rest = block.text; !rest.empty();) {
      const size_t end = std::min(rest.find(line_end), rest.size());
      const std::string_view line = Trim(rest.substr(0, end));
      const int64_t offset = block.offset + (rest.data() - block.text.data());
      rest.remove_prefix(std::min(end + 1, rest.size()));
      if (line.empty()) continue;
      if (!line.starts_with('{') || !line.ends_with('}')) return NoObject(line, offset);
      try {
        json::document document =
            parser.iterate(line.data(), line.size(), line.size() + kBlockPadding);
        take(document.get_object(), offset);
        if (!document.at_end()) return NoObject(line, offset);
      } catch (const simdjson::simdjson_error& thrown) {
        return text_.FailAt(offset, std::format("this is not valid JSON ({})", thrown.what()));
      } catch (Error& refusal) {
        return text_.FailAt(offset, std::move(refusal));
      }
    }
    return {};
  }

  /// Whether the only line feed, if any, is the one that ends every last block.
  static bool LinesEndInReturns(std::string_view text) {
    return text.find('\n') == text.size() - 1;
  }

  [[nodiscard]] std::unexpected<Error> NoObject(std::string_view line, int64_t offset) const {
    return text_.FailAt(
        offset, std::format("{} is not one whole JSON object, as each line of JSON Lines is; "
                            "`jq -c {}` puts a JSON file in that form",
                            Quoted(line), line.starts_with('[') ? "'.[]'" : "."));
  }
};

}  // namespace

Result<SourcePtr> OpenJsonLines(InputFile file, SourceSetting setting) {
  return std::make_shared<JsonSource>(std::move(file), std::move(setting));
}

}  // namespace esker::input
