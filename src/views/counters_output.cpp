#include "views/counters_output.h"

#include <cmath>
#include <map>

#include "base/encoding.h"
#include "base/file.h"
#include "base/messages.h"
#include "base/text.h"
#include "views/pod_sections.h"
#include "views/screen.h"

namespace hotprobe::views {
namespace {

using dotnet::counters::Reading;

// The readings of one interval come in a burst, and a pause this long ends it.
constexpr int64_t kBurstGapNs = 250 * kMillisecond;
constexpr int64_t kLongestBurstNs = kSecond;
constexpr size_t kMaxRows = 20'000;

// A value may hold commas too, so a part without a key belongs to the one before.
std::string json_tags(std::string_view tags) {
  std::vector<std::pair<std::string_view, std::string>> pairs;
  while (!tags.empty()) {
    std::string_view part = take_until(tags, ',');
    if (!part.contains('=') && !pairs.empty()) {
      pairs.back().second.append(",") += part;
      continue;
    }
    const std::string_view key = take_until(part, '=');
    pairs.emplace_back(key, part);
  }
  std::string text;
  for (const auto& [key, value] : pairs)
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", json_string(key), json_string(value));
  return "{" + text + "}";
}

std::string json_line(const Reading& reading) {
  const bool has_total = reading.total && std::isfinite(*reading.total);
  return fmt::format(
      R"({{"time":"{}","source":{},"name":{},"title":{},"unit":{},"tags":{},"type":"{}","interval":{},"value":{}{}{}}})"
      "\n",
      format_iso8601(reading.time_ns), json_string(reading.source), json_string(reading.name),
      json_string(reading.title), json_string(reading.unit), json_tags(reading.tags),
      reading.is_rate ? "rate" : "metric", reading.interval_seconds, reading.value,
      has_total ? fmt::format(R"(,"total":{})", *reading.total) : "",
      reading.is_relative ? R"(,"relative":true)" : "");
}

class Lines : public CountersOutput {
 public:
  Lines(bool csv, std::optional<AtomicFile> file) : csv_(csv), file_(std::move(file)) {}

  bool is_for_programs() const override { return !file_; }

  // The file takes its name with its first line, so that it can be followed, and a killed run leaves it.
  Result<> add(std::span<const Reading> readings, const std::string& pod) override {
    if (readings.empty()) return {};
    std::string text;
    if (!std::exchange(written_, true) && csv_)
      text.append(pod.empty() ? "" : "Pod,") += dotnet::counters::kCsvHeader;
    for (const Reading& reading : readings) {
      const std::string line = csv_ ? csv_line(reading) : json_line(reading);
      text += pod.empty() ? line : csv_ ? fmt::format("{},{}", pod, line) : with_pod_key(line, pod);
    }
    if (!file_) return print_result(text);
    HP_CHECK(file_->write(text));
    return file_->commit();
  }

  Result<> finish() override {
    if (file_ && written_) print_notice("Saved " + file_->path());
    return {};
  }

 private:
  bool csv_;
  std::optional<AtomicFile> file_;
  bool written_ = false;
};

// On a terminal, one table that is redrawn. In a pipe, a table for each interval.
class Tables : public CountersOutput {
 public:
  bool is_for_programs() const override { return false; }

  void begin(const std::string& title) override {
    title_ = title;
    if (!screen_ && Terminal::of_stdout().rows > 0) screen_.emplace();
  }

  Result<> add(std::span<const Reading> readings, const std::string& pod) override {
    for (const Reading& reading : readings) {
      if (!burst_end_) burst_end_ = Deadline::after(kLongestBurstNs);
      quiet_ = Deadline::after(kBurstGapNs);
      latest_ns_ = reading.time_ns;
      if (const Key key{reading.source, reading.label(), pod};
          rows_.size() < kMaxRows || rows_.contains(key)) {
        rows_[key] = reading;
      } else if (!std::exchange(overflowed_, true)) {
        warn(fmt::format("the table shows only {} counters; --format csv or json has all", kMaxRows));
      }
    }
    const bool complete = burst_end_ && (quiet_.passed() || burst_end_->passed());
    if (complete) {
      burst_end_.reset();
      forget_stale_rows();
    }
    if (!screen_) return complete ? print() : Result<>();
    const Terminal terminal = Terminal::of_stdout();
    if (!complete && std::exchange(drawn_for_, terminal) == terminal) return {};
    return Screen::draw(render(), terminal);
  }

  void warn(const std::string& text) override {
    if (!screen_) return print_warning(text);
    warnings_.push_back(text);
    drawn_for_ = {};
  }

  bool wants_to_quit() override {
    return screen_ && screen_->take_keys().find_first_of("qQ") != std::string::npos;
  }

  Result<> finish() override {
    const bool unprinted = screen_ || burst_end_;
    screen_.reset();
    for (const std::string& text : std::exchange(warnings_, {})) print_warning(text);
    return unprinted && !rows_.empty() ? print() : Result<>();
  }

 private:
  struct Key {
    std::string source, label, pod;
    auto operator<=>(const Key&) const = default;
  };

  // A histogram says nothing about an interval in which nothing was recorded.
  void forget_stale_rows() {
    std::erase_if(rows_, [&](const auto& row) {
      return static_cast<double>(latest_ns_ - row.second.time_ns) > 3 * row.second.interval_seconds * kSecond;
    });
  }

  Page render() const {
    Page page;
    if (screen_) page.line({{title_, Style::strong}, {"  q quits", Style::faint}});
    for (const std::string& text : warnings_) page.line({{text, Style::warning}});
    if (rows_.empty()) page.line({{"Waiting for the first values", Style::faint}});
    for (auto row = rows_.begin(); row != rows_.end();) {
      const std::string& source = row->first.source;
      page.heading(source, format_time(latest_ns_, "%H:%M:%S"));
      Table table{.columns = {{"Pod", Fit::text}, {"Value"}, {"Counter", Fit::name}}};
      for (; row != rows_.end() && row->first.source == source; ++row)
        table.rows.push_back(
            {row->first.pod, dotnet::counters::format_value(row->second.value), row->first.label});
      page.table(table);
    }
    return page;
  }

  Result<> print() {
    if (std::exchange(printed_, true)) HP_CHECK(print_result("\n"));
    return render().print();
  }

  std::string title_;
  std::optional<Screen> screen_;
  Terminal drawn_for_;
  std::map<Key, Reading> rows_;
  std::vector<std::string> warnings_;
  std::optional<Deadline> burst_end_;
  Deadline quiet_ = Deadline::after(0);
  int64_t latest_ns_ = 0;
  bool printed_ = false;
  bool overflowed_ = false;
};

}  // namespace

void CountersOutput::warn(const std::string& text) {
  print_warning(text);
}

Result<std::unique_ptr<CountersOutput>> CountersOutput::open(const std::string& format,
                                                             const std::string& path) {
  std::string chosen = to_lower(trim(format));
  const std::string name = to_lower(path);
  if (chosen.empty()) {
    chosen = path.empty() ? "table" : name.ends_with(".json") || name.ends_with(".jsonl") ? "json" : "csv";
  }
  if (chosen == "table" && path.empty()) return std::make_unique<Tables>();
  if (chosen != "csv" && chosen != "json")
    return fail_usage("--format takes {}csv or json, not '{}'", path.empty() ? "table, " : "", format);
  if (path.empty()) return std::make_unique<Lines>(chosen == "csv", std::nullopt);
  HP_TRY(AtomicFile file, AtomicFile::create(path));
  return std::make_unique<Lines>(chosen == "csv", std::move(file));
}

}  // namespace hotprobe::views
