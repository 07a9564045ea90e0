#include "ops/suggest.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>

#include "base/text.h"
#include "ops/export.h"
#include "ops/inspect_text.h"
#include "ops/table_input.h"
#include "plan/plan_text.h"

namespace esker {
namespace {

constexpr int64_t kLeastPartitionBytes = 4 * kMiB;
/// Rows this far from all the others are taken for placeholders, such as 1970 or 9999.
constexpr int64_t kStrayGapDays = 731;
constexpr int64_t kLeastSortKeys = 8;
/// With fewer distinct values, nearly every row group holds each, and a Bloom filter skips nothing.
constexpr int64_t kLeastLookupKeys = 1000;
constexpr size_t kMostLookups = 3;
constexpr const char* kGiven = "As given.";

/// Whether one of `words` is a word of "userId" or "user_id".
bool NameHas(std::string_view name, std::initializer_list<std::string_view> words) {
  std::string spaced;
  unsigned char before = 0;
  for (const unsigned char letter : name) {
    if (std::isupper(letter) != 0 && std::islower(before) != 0) spaced += ' ';
    spaced += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
    before = letter;
  }
  return std::ranges::any_of(SplitText(spaced, ' '),
                             [&](auto word) { return std::ranges::contains(words, word); });
}

bool NamesAKey(const ColumnProfile& column) {
  return NameHas(column.name, {"id", "key", "uuid", "guid", "user", "account", "customer", "tenant",
                               "device", "sensor", "host", "service", "session", "symbol", "sku"});
}

/// Safe inside a YAML comment, whatever it holds.
std::string Quoted(const std::string& name) {
  return Json(name).dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string About(double count, std::string_view noun) {
  const double step = std::pow(10, std::max(0.0, std::floor(std::log10(count + 1)) - 1));
  return "about " + Counted(std::llround(std::round(count / step) * step), noun);
}

/// The days that hold rows, less the strays at either end.
std::map<int64_t, int64_t> MainDays(const ColumnProfile& time) {
  std::map<int64_t, int64_t> stretch;
  int64_t rows = 0;
  for (const auto& [day, count] : time.rows_by_day) {
    if (!stretch.empty() && day - stretch.rbegin()->first > kStrayGapDays) {
      if (2 * rows >= time.values) break;
      stretch.clear();
    }
    stretch[day] = count;
    rows += count;
  }
  return stretch;
}

class Adviser {
 public:
  Adviser(Context& context, const Schema& schema, Profile profile, const LayoutRequest& given)
      : context_(context),
        schema_(schema),
        sort_(given.sort),
        out_{std::move(profile), given.plan} {}

  Result<Suggestion> Advise(TimeZone zone) && {
    ESKER_TRY(ChooseTime());
    if (time_ != nullptr) {
      ChooseWindow(zone.DayOfMillis(context_.NowMillis()));
      ESKER_TRY(ChooseGrain());
    }
    ChooseOrder();
    ChooseLookups();
    ESKER_TRY(ValidatePlan(out_.plan));
    for (const SortColumn& column : out_.plan.index->columns) ESKER_TRY(Find(column.name));
    for (const std::string& name : out_.plan.lookup.value_or(std::vector<std::string>())) {
      ESKER_TRY(Find(name));
    }
    return std::move(out_);
  }

 private:
  [[nodiscard]] Result<const ColumnProfile*> Find(const std::string& name) const {
    const int id = ESKER_TRY(FindColumn(schema_, name, ErrorKind::kInvalidPlan))->id;
    const auto& columns = out_.profile.columns;
    const auto found = std::ranges::find(columns, ColumnName(schema_, id), &ColumnProfile::name);
    if (found != columns.end()) return &*found;
    return Fail(ErrorKind::kInvalidPlan, "the column '{}' has no order", name);
  }

  [[nodiscard]] bool MostlyFilled(const ColumnProfile& column) const {
    return 2 * column.values > out_.profile.rows;
  }

  /// The best of the columns that `fits`, by `rank`; of equals, the first.
  template <typename Fits, typename Rank>
  [[nodiscard]] const ColumnProfile* Best(Fits fits, Rank rank) const {
    auto candidates = out_.profile.columns | std::views::filter(fits);
    const auto best = std::ranges::max_element(candidates, {}, rank);
    return best == candidates.end() ? nullptr : &*best;
  }

  Result<void> ChooseTime() {
    if (!out_.plan.partition) out_.plan.partition.emplace();
    PartitionPlan& partition = *out_.plan.partition;
    if (partition.strategy == PartitionStrategy::kNone) {
      out_.reasons["partition"] = kGiven;
      return {};
    }
    if (partition.field) {
      time_ = ESKER_TRY(Find(*partition.field));
      out_.reasons["field"] = kGiven;
      if (time_->rows_by_day.empty()) {
        return Fail(ErrorKind::kInvalidPlan, "the time field '{}' holds no dates or timestamps",
                    time_->name);
      }
    } else if (!PickTime()) {
      constexpr auto kWhy =
          "No date or timestamp is set in most rows. Name a column of epoch numbers with --time.";
      if (partition.strategy || partition.granularity || partition.retention) {
        return Fail(ErrorKind::kInvalidPlan, "the partitioning needs a field. {}", kWhy);
      }
      partition.strategy = PartitionStrategy::kNone;
      out_.reasons["partition"] = kWhy;
      return {};
    }
    partition.strategy = PartitionStrategy::kRangeByTimeDimension;
    days_ = MainDays(*time_);
    return {};
  }

  bool PickTime() {
    const auto is_time = [&](const ColumnProfile& column) {
      return !column.rows_by_day.empty() && MostlyFilled(column);
    };
    const auto in_order = [](const ColumnProfile& column) {
      return 10 * column.steps_back <= column.values;
    };
    time_ = Best(is_time, [&](const ColumnProfile& column) {
      // A time that changes, or that only says when the row was copied, makes a poor partition.
      const bool incidental =
          NameHas(column.name, {"updated", "modified", "deleted", "expires", "birth", "birthday",
                                "dob", "loaded", "ingested", "synced"});
      return std::tuple(!incidental, 100 * column.values >= 99 * out_.profile.rows,
                        in_order(column), IsTimestamp(column.type.id));
    });
    if (time_ == nullptr) return false;
    out_.plan.partition->field = time_->name;
    const auto others = std::ranges::count_if(out_.profile.columns, is_time) - 1;
    out_.reasons["field"] = std::format(
        "{} is set in {} of the rows{}. It is {}.", Quoted(time_->name),
        Percent(static_cast<double>(time_->values) / out_.profile.rows),
        in_order(*time_) ? ", which come roughly in its order" : "",
        others == 0 ? "the only such time" : "the likeliest of " + Counted(others + 1, "time"));
    return true;
  }

  void ChooseWindow(int64_t today) {
    auto& given = out_.plan.partition->window;
    WindowPlan& window = given ? *given : given.emplace();
    const auto [first, last] = std::pair(days_.begin()->first, days_.rbegin()->first);
    std::string& reason = out_.reasons["window"];
    reason = std::format("The rows run from {} to {}, and today is {}.", DayText(first),
                         DayText(last), DayText(today));
    if (window.history_days) {
      reason += " The history is as given.";
    } else if (const auto cutoff = RetentionCutoffDay(*out_.plan.partition, today)) {
      window.history_days = std::max<int64_t>(0, today - std::max(first, *cutoff));
      if (*cutoff > first) reason += " Retention shortens the history.";
    } else {
      window.history_days = std::max<int64_t>(0, today - first);
    }
    if (!window.forecast_days && last > today) window.forecast_days = last - today;
    if (const int64_t strays = time_->values - MainRows(); strays > 0) {
      reason += std::format(" Left out: {} years away from the rest.", Counted(strays, "row"));
    }
  }

  [[nodiscard]] int64_t MainRows() const {
    return std::ranges::fold_left(days_ | std::views::values, int64_t{0}, std::plus());
  }

  Result<void> ChooseGrain() {
    PartitionPlan& partition = *out_.plan.partition;
    double groups = 1;
    for (const std::string& name : partition.also_by.value_or(std::vector<std::string>())) {
      groups *= std::max<int64_t>(1, ESKER_TRY(Find(name))->distinct);
    }
    const double rows_a_day = static_cast<double>(MainRows()) /
                              static_cast<double>(days_.rbegin()->first - days_.begin()->first + 1);
    const double bytes_a_day = rows_a_day * out_.profile.bytes_per_row;
    const auto bytes_at = [&](Grain grain) { return bytes_a_day * NominalDays(grain) / groups; };
    std::string& reason = out_.reasons["granularity"];
    reason = std::format("A day has {}, or {}. ", About(rows_a_day, "row"),
                         FormatBytes(std::llround(bytes_a_day)));
    const bool given = partition.granularity.has_value();
    if (given) {
      reason += kGiven;
    } else {
      // What `keep` counts must not change with our choice.
      if (partition.retention) partition.retention->unit = RetentionUnit(partition);
      Grain grain = Grain::kDay;
      while (grain != Grain::kYear && bytes_at(grain) < kLeastPartitionBytes) {
        grain = static_cast<Grain>(std::to_underlying(grain) + 1);
      }
      partition.granularity = grain;
      reason +=
          std::format("{} grain that gives partitions of {} or more.",
                      bytes_at(grain) < kLeastPartitionBytes ? "There is no" : "This is the finest",
                      FormatBytes(kLeastPartitionBytes));
    }
    StoragePlan selected = out_.plan;
    std::vector<std::string> notes;
    ESKER_TRY(SelectGrain(selected, notes));
    const Grain grain = SelectedGrain(*selected.partition);
    for (const std::string& note : notes) reason += " But " + note + ".";
    if (!given) partition.granularity = grain;

    std::map<int64_t, double> granules;
    for (const auto& [day, rows] : time_->rows_by_day) granules[GranuleStart(day, grain)] += rows;
    // The groups that so many rows are expected to reach, were they spread evenly.
    double files = 0;
    for (const auto& [start, rows] : granules) {
      files += groups == 1 ? 1 : -groups * std::expm1(-rows / groups);
    }
    WarnOfTinyFiles(context_, "this plan", std::llround(files),
                    std::llround(out_.profile.bytes_per_row * out_.profile.rows));
    return {};
  }

  /// Whether people are likely to search it for one value. Numbers are measures unless so named.
  [[nodiscard]] bool IsKey(const ColumnProfile& column) const {
    const TypeId type = column.type.id;
    const bool is_integer = type >= TypeId::kByte && type <= TypeId::kLong;
    const auto& also_by = out_.plan.partition->also_by;
    return MostlyFilled(column) && 10 * column.prose <= column.values &&
           (type >= TypeId::kString || (is_integer && NamesAKey(column))) &&
           !(also_by && std::ranges::contains(*also_by, column.name));
  }

  void ChooseOrder() {
    std::string& reason = out_.reasons["index"] = kGiven;
    if (out_.plan.index) return;
    std::vector<SortColumn> columns = sort_;
    if (columns.empty() && out_.plan.lookup && !out_.plan.lookup->empty()) {
      columns = {{out_.plan.lookup->front()}};
      reason = "The first lookup column, so that the rows of one value lie together.";
    }
    if (columns.empty()) {
      const ColumnProfile* key = Best(
          [&](const ColumnProfile& column) {
            return IsKey(column) && column.distinct >= kLeastSortKeys &&
                   column.values >= 2 * column.distinct;
          },
          [](const ColumnProfile& column) {
            return std::pair(NamesAKey(column), column.distinct);
          });
      reason = "No column looks like a key that rows share.";
      if (key != nullptr) {
        columns = {{key->name}};
        reason = std::format(
            "{} looks like a key: {}, with {} each. Sorted, the rows of one lie together.",
            Quoted(key->name), About(key->distinct, "value"),
            About(static_cast<double>(key->values) / key->distinct, "row"));
      }
    }
    if (!columns.empty()) sort_key_ = columns[0].name;
    if (time_ != nullptr && std::ranges::none_of(columns, [&](const SortColumn& column) {
          return EqualsIgnoringCase(column.name, time_->name);
        })) {
      columns.push_back({time_->name});
    }
    out_.plan.index = {columns.empty() ? IndexKind::kNone : IndexKind::kClusterBy, columns};
  }

  void ChooseLookups() {
    if (out_.plan.lookup) {
      out_.reasons["lookup"] = kGiven;
      return;
    }
    std::vector<std::string> names;
    std::vector<std::string> reasons;
    if (sort_key_) {
      names.push_back(*sort_key_);
      reasons.push_back(Quoted(*sort_key_) + " (the sort key)");
    }
    while (names.size() < kMostLookups) {
      const ColumnProfile* key = Best(
          [&](const ColumnProfile& column) {
            return IsKey(column) && NamesAKey(column) && column.distinct >= kLeastLookupKeys &&
                   std::ranges::none_of(names, [&](const std::string& name) {
                     return EqualsIgnoringCase(name, column.name);
                   });
          },
          &ColumnProfile::distinct);
      if (key == nullptr) break;
      names.push_back(key->name);
      reasons.push_back(std::format("{} ({})", Quoted(key->name), About(key->distinct, "value")));
    }
    if (names.empty()) return;
    out_.plan.lookup = std::move(names);
    out_.reasons["lookup"] = std::format(
        "Bloom filters for {}. Each takes space, so drop any that nobody searches by equality.",
        Join(reasons, ", "));
  }

  Context& context_;
  const Schema& schema_;
  std::vector<SortColumn> sort_;
  Suggestion out_;
  const ColumnProfile* time_ = nullptr;
  std::map<int64_t, int64_t> days_;
  std::optional<std::string> sort_key_;
};

Result<Suggestion> OpenAndSuggest(
    Context& context, const SuggestOptions& options,
    const std::function<Result<std::unique_ptr<Input>>(const InputOptions&)>& open) {
  const StoragePlan& given = options.layout.plan;
  InputOptions reading{.hints = options.hints,
                       .keep_nanoseconds = !options.hints.allowed_loss.nanoseconds};
  if (const PartitionPlan* partition = TimePartition(given))
    reading.time_column = *partition->field;
  for (const PlanColumn& column : given.columns.value_or(std::vector<PlanColumn>())) {
    reading.declared.push_back(ESKER_TRY(DeclaredField(column)));
  }
  const TimeZone zone = ESKER_TRY(ZoneOf(given.partition.value_or(PartitionPlan())));
  const std::unique_ptr<Input> input = ESKER_TRY(open(reading));
  Profile profile = ESKER_TRY(ProfileInput(context, *input, zone));
  for (const std::string& warning : input->warnings()) context.Warn(warning);
  if (profile.rows == 0) return Fail(ErrorKind::kInvalidInput, "the input has no rows to judge by");
  return Adviser(context, input->schema(), std::move(profile), options.layout).Advise(zone);
}

/// `text` as comment lines that fit a terminal.
std::string Comment(std::string_view text, std::string_view indent) {
  constexpr size_t kWidth = 96;
  std::string lines;
  size_t used = kWidth;
  for (const std::string_view word : SplitText(text, ' ')) {
    if (used + word.size() >= kWidth) {
      lines += std::format("{}{}#", lines.empty() ? "" : "\n", indent);
      used = indent.size() + 1;
    }
    lines += std::format(" {}", word);
    used += word.size() + 1;
  }
  return lines + "\n";
}

}  // namespace

Result<Suggestion> Suggest(Context& context, const std::vector<std::string>& inputs,
                           const SuggestOptions& options) {
  return OpenAndSuggest(context, options, [&](const InputOptions& reading) {
    return OpenAnyInput(context, inputs, reading);
  });
}

Result<Suggestion> Suggest(Context& context, std::shared_ptr<arrow::RecordBatchReader> rows,
                           const SuggestOptions& options) {
  return OpenAndSuggest(context, options, [&](const InputOptions& reading) {
    return OpenInput(std::move(rows), reading);
  });
}

std::string ToYaml(const Suggestion& suggestion) {
  const Profile& profile = suggestion.profile;
  std::string yaml =
      std::format("# Suggested from {}, about {} as Parquet.\n", Counted(profile.rows, "row"),
                  FormatBytes(std::llround(profile.bytes_per_row * profile.rows)));
  const std::string plain = PlanToYaml(suggestion.plan);
  for (const std::string_view line : SplitText(Trim(plain), '\n')) {
    const std::string_view head = line.substr(0, line.find(':'));
    const auto reason = suggestion.reasons.find(std::string(Trim(head)));
    if (reason != suggestion.reasons.end()) {
      yaml += Comment(reason->second, head.substr(0, head.size() - reason->first.size()));
    }
    yaml += std::format("{}\n", line);
  }
  return yaml;
}

Json ToJson(const Suggestion& suggestion) {
  Json columns = Json::array();
  for (const ColumnProfile& column : suggestion.profile.columns) {
    columns.push_back({{"name", column.name},
                       {"type", TypeName(column.type)},
                       {"nulls", suggestion.profile.rows - column.values},
                       {"distinct", column.distinct}});
    if (column.rows_by_day.empty()) continue;
    columns.back()["first_day"] = DayText(column.rows_by_day.begin()->first);
    columns.back()["last_day"] = DayText(column.rows_by_day.rbegin()->first);
  }
  return {{"plan", Json::parse(PlanToJson(suggestion.plan))},
          {"yaml", ToYaml(suggestion)},
          {"reasons", suggestion.reasons},
          {"rows", suggestion.profile.rows},
          {"columns", std::move(columns)}};
}

}  // namespace esker
