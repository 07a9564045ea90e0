#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "ops/inspect_text.h"
#include "plan/calendar.h"
#include "store/path.h"

namespace esker {
namespace {

constexpr size_t kShownYears = 12;
constexpr size_t kShownPanels = 24;
constexpr size_t kShownBars = 400;
constexpr size_t kShownRows = 5000;

constexpr std::string_view kHead = R"html(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #f5f4f0; --card: #fff; --ink: #1d2329; --soft: #65707b;
  --line: #e6e4de; --good: #17806d; --bad: #d9640f; }
@media (prefers-color-scheme: dark) { :root { --page: #14181c; --card: #1d2329; --ink: #e8eaec;
  --soft: #98a2ac; --line: #303841; --good: #43bfa7; --bad: #f2924a; } }
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1080px; padding: 24px; background: var(--page); color: var(--ink);
  font: 14px/1.45 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums; }
h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 15px; margin: 0; }
p { margin: 2px 0 12px; color: var(--soft); overflow-wrap: anywhere; }
b { color: var(--ink); font-weight: 600; }
section, .tile { background: var(--card); border: 1px solid var(--line); border-radius: 8px;
  padding: 14px 16px; min-width: 0; }
footer { margin-top: 12px; color: var(--soft); overflow-wrap: anywhere; }
section { margin-top: 12px; }
.tiles { display: grid; gap: 12px; grid-template-columns: repeat(auto-fit, minmax(200px, 1fr)); }
.tile { color: var(--soft); overflow-wrap: anywhere; }
.tile strong { display: block; font-size: 24px; font-weight: 600; color: var(--ink); }
.tile.good strong, b.good { color: var(--good); } .tile.bad strong, b.bad { color: var(--bad); }
.panels { display: grid; gap: 10px; grid-template-columns: repeat(auto-fill, minmax(150px, 1fr)); }
figure { margin: 0; min-width: 0; }
figure svg { height: 64px; background: var(--page); border-radius: 3px; }
figcaption { font-size: 11px; color: var(--soft); white-space: nowrap; overflow: hidden;
  text-overflow: ellipsis; }
svg { display: block; width: 100%; } text { fill: var(--soft); font-size: 11px; }
rect { fill: var(--line); } rect.good { fill: var(--good); } rect.bad { fill: var(--bad); }
.scroll { overflow: auto; max-height: 480px; margin-top: 8px; }
table { border-collapse: collapse; width: 100%; }
th, td { padding: 5px 16px 5px 0; text-align: left; border-bottom: 1px solid var(--line);
  white-space: nowrap; }
th { position: sticky; top: 0; background: var(--card); color: var(--soft); font-weight: 500; }
.numbers :is(td, th):not(:first-child, :last-child) { text-align: right; }
</style>
)html";

std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("<>&\"'").contains(c)) {
      escaped += std::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

const char* Tone(bool needs_work) { return needs_work ? "bad" : "good"; }

/// All three are markup already. Nothing, if there is no body.
std::string Section(std::string_view title, std::string_view note, std::string_view body) {
  if (body.empty()) return "";
  return std::format("<section><h2>{}</h2><p>{}</p>{}</section>\n", title, note, body);
}

std::string Tile(std::string_view figure, std::string_view words, std::string_view tone = "") {
  return std::format(R"(<div class="tile {}"><strong>{}</strong>{}</div>)", tone, Escape(figure),
                     Escape(words));
}

std::string Tiles(const Inspection& inspection) {
  std::string html =
      Tile(FormatBytes(inspection.bytes),
           inspection.rows ? Counted(*inspection.rows, "row") : "stored") +
      Tile(Counted(inspection.files, "file"),
           FormatBytes(inspection.bytes / std::max<int64_t>(inspection.files, 1)) +
               " on average, in " + Counted(std::ssize(inspection.partitions), "partition"));
  if (!inspection.lookups.empty()) {
    const LookupCost& cost = inspection.lookups[0];
    html +=
        Tile(Percent(cost.by_row_groups), "of the bytes are read to look up one " + cost.column);
  }
  const bool needs_work = inspection.files_to_rewrite > 0;
  const bool refused = !inspection.optimize_refusal.empty();
  html += Tile(refused      ? "Read-only"
               : needs_work ? "Needs work"
                            : "Laid out",
               "optimize " + DescribeOptimize(inspection), refused ? "" : Tone(needs_work));
  return std::format("<div class=tiles>{}</div>\n", html);
}

/// What the partitions that cover one day add up to.
struct Day {
  double bytes = 0;  ///< Its part of theirs.
  int64_t files = 0;
  bool needs_work = false;
};

int64_t NewYear(int64_t day) { return GranuleStart(day, Grain::kYear); }

/// The latest years that hold rows, by their first day.
std::set<int64_t> YearsToShow(const Inspection& inspection) {
  std::set<int64_t> years;
  for (const PartitionHealth& partition : inspection.partitions) {
    if (!partition.days) continue;
    years.insert({NewYear(partition.days->first), NewYear(partition.days->second - 1)});
  }
  while (years.size() > kShownYears) years.erase(years.begin());
  return years;
}

std::map<int64_t, Day> DaysFrom(const Inspection& inspection, int64_t earliest) {
  std::map<int64_t, Day> days;
  for (const PartitionHealth& partition : inspection.partitions) {
    if (!partition.days) continue;
    const auto [first, end] = *partition.days;
    for (int64_t day = std::max(first, earliest); day < end; ++day) {
      Day& total = days[day];
      total.bytes += static_cast<double>(partition.bytes) / (end - first);
      total.files += std::ssize(partition.file_bytes);
      total.needs_work |= !partition.action.empty();
    }
  }
  return days;
}

/// A column for each week, Monday at the top.
std::string CalendarYear(int64_t first, const std::map<int64_t, Day>& days, double most_bytes) {
  constexpr int kCell = 18;
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const int64_t monday = GranuleStart(first, Grain::kWeek);
  const auto x = [&](int64_t day) { return 40 + ((day - monday) / 7 * kCell); };
  std::string svg =
      std::format(R"(<svg viewBox="0 0 1012 148"><text y="11">{}</text>)"
                  R"(<text y="29">Mon</text><text y="83">Thu</text><text y="137">Sun</text>)",
                  GranuleLabel(first, Grain::kYear));
  for (int month = 0; month < 12; ++month) {
    svg += std::format(R"(<text x="{}" y="11">{}</text>)",
                       x(AddGranules(first, Grain::kMonth, month)), kMonths.substr(3 * month, 3));
  }
  for (int64_t day = first; day < AddGranules(first, Grain::kYear, 1); ++day) {
    svg += std::format(R"(<rect x="{}" y="{}" width="15" height="15" rx="3" )", x(day),
                       17 + ((day - monday) % 7 * kCell));
    const auto found = days.find(day);
    if (found == days.end()) {
      svg += R"(opacity=".55"/>)";
      continue;
    }
    const Day& total = found->second;
    svg += std::format(R"(class="{}" opacity="{:.2f}"><title>{}: {}, {}</title></rect>)",
                       Tone(total.needs_work), 0.3 + (0.7 * total.bytes / most_bytes), DayText(day),
                       Counted(total.files, "file"), FormatBytes(std::llround(total.bytes)));
  }
  return svg + "</svg>";
}

std::string Calendar(const Inspection& inspection) {
  const std::set<int64_t> years = YearsToShow(inspection);
  if (years.empty()) return "";
  const std::map<int64_t, Day> days = DaysFrom(inspection, *years.begin());
  double most_bytes = 1;
  for (const auto& [day, total] : days) most_bytes = std::max(most_bytes, total.bytes);
  std::string html;
  for (const int64_t year : years) html += CalendarYear(year, days, most_bytes);
  return html;
}

/// Files by powers of two of their size, from 4 KB or less to 2 GB or more.
std::string SizeHistogram(const Inspection& inspection) {
  constexpr int kFirstBit = 12;
  constexpr int kBins = 20;
  constexpr int kWidth = 50;
  constexpr double kHeight = 64;
  if (inspection.files == 0) return "";
  std::array<std::array<int64_t, 2>, kBins> counts{};
  int64_t most = 0;
  for (const PartitionHealth& partition : inspection.partitions) {
    for (const int64_t bytes : partition.file_bytes) {
      auto& bin = counts[std::clamp(std::bit_width<uint64_t>(bytes) - 1 - kFirstBit, 0, kBins - 1)];
      ++bin[partition.action.empty() ? 0 : 1];
      most = std::max(most, bin[0] + bin[1]);
    }
  }
  std::string svg = R"(<svg viewBox="0 0 1012 100"><rect y="82" width="1012" height="1"/>)";
  for (int bin = 0; bin < kBins; ++bin) {
    const int x = bin * kWidth;
    double top = 82;
    for (const int part : {0, 1}) {
      if (counts[bin][part] == 0) continue;
      const double height = std::max(1.5, kHeight * counts[bin][part] / most);
      top -= height;
      svg += std::format(R"(<rect class="{}" x="{}" y="{:.1f}" width="{}" height="{:.1f}"/>)",
                         Tone(part == 1), x, top, kWidth - 4, height);
    }
    if (const int64_t files = counts[bin][0] + counts[bin][1]; files > 0) {
      svg += std::format(R"(<text x="{}" y="{:.1f}" text-anchor="middle">{}</text>)",
                         x + (kWidth / 2) - 2, top - 4, files);
    }
    if (bin % 2 == 0) {
      const int bit = kFirstBit + bin;
      svg += std::format(R"(<text x="{}" y="97">{}{} {}B</text>)", x, bin == 0 ? "up to " : "",
                         (bin == 0 ? 2 : 1) << (bit % 10), "KMG"[(bit / 10) - 1]);
    }
  }
  return svg + "</svg>";
}

std::string KeyPanel(const PartitionHealth& partition) {
  const std::vector<KeyRange>& ranges = partition.key_ranges;
  const size_t bars = std::min(ranges.size(), kShownBars);
  std::string svg;
  for (size_t bar = 0; bar < bars; ++bar) {
    const KeyRange& range = ranges[bar * ranges.size() / bars];
    svg += std::format(
        R"(<rect class="{}" opacity="{}" x="{:.1f}" y="{}.1" width="{:.1f}" height=".8"/>)",
        Tone(!partition.action.empty()), range.file % 2 == 0 ? "1" : ".55",
        std::min(99.0F, 100 * range.from), bar, std::max(1.0F, 100 * (range.to - range.from)));
  }
  const std::string_view label = PartitionLabel(partition);
  return std::format(R"(<figure title="{}"><svg viewBox="0 0 100 {}" preserveAspectRatio="none">)"
                     "{}</svg><figcaption>{} · {}</figcaption></figure>",
                     Escape(label), bars, svg, Escape(label.substr(label.find('=') + 1)),
                     Counted(std::ssize(partition.file_bytes), "file"));
}

std::string KeyPanels(const Inspection& inspection) {
  std::string html;
  size_t panels = 0;
  for (const PartitionHealth& partition : inspection.partitions | std::views::reverse) {
    if (partition.key_ranges.empty()) continue;
    html.insert(0, KeyPanel(partition));
    if (++panels == kShownPanels) break;
  }
  return html.empty() ? "" : "<div class=panels>" + html + "</div>";
}

/// The heading, and the last of the rows if there are too many.
std::string Grid(const std::vector<TextRow>& rows, std::string_view style = "") {
  if (rows.size() < 2) return "";
  std::string html = std::format(R"(<div class=scroll><table class="{}">)", style);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i > 0 && rows.size() - i > kShownRows) continue;
    html += "<tr>";
    for (const std::string& cell : rows[i]) {
      html += std::format("<{0}>{1}</{0}>", i == 0 ? "th" : "td", Escape(cell));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>";
}

}  // namespace

std::string ToHtml(const Inspection& inspection) {
  const TableInfo& table = inspection.table->info();
  const std::string key = inspection.lookups.empty() ? "" : Escape(inspection.lookups[0].column);
  std::string html(kHead);
  html += std::format(
      "<title>{0} · Esker</title></head><body>\n<h1>{0}</h1>"
      "<p>{1} · partitions <b>{2}</b> · order <b>{3}</b></p>\n",
      Escape(FileName(table.name)), Escape(DescribeFormat(table)),
      Escape(inspection.partition_spec), Escape(inspection.sort_order));
  html += Tiles(inspection);
  html += Section("Calendar",
                  "A square is a day; the stronger its colour, the more bytes. Optimize would "
                  "<b class=good>leave</b> or <b class=bad>rewrite</b> its files.",
                  Calendar(inspection));
  html +=
      Section("Key ranges",
              std::format("The latest partitions. A bar is a row group, from its lowest "
                          "<b>{}</b> to its highest, and shades tell files apart. A lookup reads "
                          "every bar that spans its key: a staircase is good, a block is bad.",
                          key),
              KeyPanels(inspection));
  html +=
      Section("File sizes", "How many files there are of each size.", SizeHistogram(inspection));
  html += Section("Lookups", "Judged by bounds alone; Bloom filters may skip more.",
                  Grid(LookupRows(inspection)));
  html += Section("Partitions",
                  inspection.partitions.size() > kShownRows
                      ? std::format("The last {} of {}.", kShownRows, inspection.partitions.size())
                      : "",
                  Grid(PartitionRows(inspection), "numbers"));
  html += Section("Snapshots",
                  Counted(std::ssize(inspection.snapshots), "snapshot") + ", newest first.",
                  Grid(SnapshotRows(inspection)));
  return html + std::format("<footer>{}</footer></body></html>\n", Escape(table.name));
}

}  // namespace esker
