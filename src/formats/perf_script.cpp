#include "formats/perf_script.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/lines.h"
#include "base/text.h"
#include "formats/imported.h"
#include "formats/output.h"
#include "formats/perf_script_lines.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;
using namespace perf_script;

namespace {

constexpr size_t kMaxEvents = 1000;
constexpr size_t kKernelStackLimit = 127;  // the default of kernel.perf_event_max_stack
constexpr std::string_view kInlined = "inlined";

bool is_indented(std::string_view line) {
  return line.starts_with(' ') || line.starts_with('\t');
}

bool is_comment(std::string_view line) {
  return line == "#" || line.starts_with("# ");
}

std::string_view next_line(std::string_view& text) {
  return without_byte_order_mark(take_line(text));
}

// A call begins with a tab, unless an editor has made spaces of it. A header is indented by spaces where it
// is the whole sample.
std::optional<Header> header_in(std::string_view line) {
  if (line.starts_with('\t') || is_comment(line)) return std::nullopt;
  const std::optional<Header> header = parse_header(line);
  return header && (header->is_certain() || !is_indented(line)) ? header : std::nullopt;
}

// Lines of --show-task-events, --show-lost-events and the like.
bool is_side_band(std::string_view line) {
  return !line.starts_with('\t') && line.contains("PERF_RECORD_");
}

// "cycles:u" and "cpu_atom/cycles/" are parts of one measure.
std::string_view measure_of(std::string_view event) {
  for (std::string_view rest = event; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(":/"));
    if (word == "cpu-clock" || word == "task-clock") return word;
    if (word == "cycles" || word == "cpu-cycles") return "cycles";
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
  }
  return event;
}

struct Survey {
  std::string_view measure;
  bool is_time = false;  // its periods are nanoseconds
  bool has_headers = false;
  bool has_timeline = false;
  int64_t origin_ns = 0;
  std::vector<std::string> others;
};

Result<Survey> survey(std::string_view text) {
  struct Seen {
    size_t order = 0;
    int64_t samples = 0;
    bool all_periods = true;
    bool all_times = true;
    int64_t origin_ns = INT64_MAX;
  };
  std::map<std::string_view, Seen> measures;
  while (!text.empty()) {
    const std::string_view line = next_line(text);
    const std::optional<Header> header = is_side_band(line) ? std::nullopt : header_in(line);
    if (!header) continue;
    Seen& seen = measures.try_emplace(measure_of(header->event), Seen{measures.size()}).first->second;
    if (measures.size() > kMaxEvents)
      return fail("it has more than {} kinds of event", format_count(kMaxEvents));
    ++seen.samples;
    seen.all_periods = seen.all_periods && header->period;
    seen.all_times = seen.all_times && header->time_ns;
    seen.origin_ns = std::min(seen.origin_ns, header->time_ns.value_or(0) - header->period.value_or(0));
  }
  if (measures.empty()) return Survey();
  const auto is_clock = [](std::string_view name) { return name == "cpu-clock" || name == "task-clock"; };
  const auto& [name, seen] = *std::ranges::min_element(measures, {}, [&](const auto& entry) {
    return std::tuple(!is_clock(entry.first), entry.first != "cycles", entry.second.order);
  });
  Survey found{.measure = name, .is_time = is_clock(name) && seen.all_periods, .has_headers = true};
  found.has_timeline = found.is_time && seen.all_times;
  found.origin_ns = std::max(seen.origin_ns, -kMaxQuantity);
  for (const auto& [other, counted] : measures) {
    if (other != name) found.others.push_back(fmt::format("{} ({})", other, format_count(counted.samples)));
  }
  return found;
}

Frame frame_of_call(const Call& call, Importers importers) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::string_view module = call.file == kUnknownName ? "" : base_name(call.file);
  if (module.ends_with(kDeleted)) module.remove_suffix(kDeleted.size());
  if (module.starts_with("jitted-") || (module.starts_with("perf-") && module.ends_with(".map"))) {
    for (const Importer& importer : importers)
      if (std::optional<Frame> jitted = importer.perf_map_frame(call.symbol)) return std::move(*jitted);
    module = {};  // its name changes with the process
  }
  Frame frame{.function = std::string(call.symbol), .module = std::string(module)};
  const bool in_kernel =
      module.starts_with("[kernel") || (call.address.size() == 16 && call.address.starts_with("ffff"));
  if (in_kernel && !call.symbol.empty() && call.symbol != kUnknownName) frame.kind = FrameKind::kernel;
  return frame;
}

class PerfScriptReader {
 public:
  PerfScriptReader(Survey survey, Importers importers) : survey_(std::move(survey)), importers_(importers) {}

  Result<> read_line(std::string_view line) {
    if (trim(line).empty() || is_comment(line)) return survey_.has_headers ? Result<>() : end_sample();
    if (is_side_band(line)) return read_side_band(line);
    if (const std::optional<Header> header = header_in(line)) {
      HP_CHECK(end_sample());
      header_ = header;
      is_skipping_ = measure_of(header->event) != survey_.measure;
      return {};
    }
    if (is_indented(line) && is_skipping_) return {};
    if (const std::optional<Call> call = is_indented(line) ? parse_call(line) : std::nullopt) {
      if (survey_.has_headers && !header_) return fail("a frame comes before the first line of its sample");
      if (calls_.size() == kMaxStackDepth) return fail("a stack is deeper than {} frames", kMaxStackDepth);
      calls_.push_back({*call, trim(line)});
      // Without a header, only its indentation tells a frame of a call graph from a sample that has none.
      constexpr size_t kLoneAddressEnd = 17;
      const size_t address_end = call->address.data() + call->address.size() - line.data();
      if (header_ || line.starts_with('\t') || address_end > kLoneAddressEnd) return {};
      if (address_end == kLoneAddressEnd) return end_sample();
    } else if (line.starts_with("  ") && (header_ || !calls_.empty())) {
      (calls_.empty() ? leaf_place_ : calls_.back().place) = trim(line);
      return {};
    }
    constexpr size_t kQuoted = 60;
    return fail("expected a sample or a frame of perf script, but found '{}{}'", line.substr(0, kQuoted),
                line.size() > kQuoted ? "..." : "");
  }

  Result<Recording> finish() && {
    HP_CHECK(end_sample());
    Recording& recording = profile_.recording();
    recording.engine = fmt::format("perf script{}", survey_.is_time ? "" : kPlainCountsSuffix);
    if (!survey_.is_time && !survey_.measure.empty())
      recording.notes.emplace_back(
          valid_utf8(fmt::format("the event cpu stands for perf's {}", survey_.measure)));
    if (!survey_.others.empty())
      recording.notes.push_back(left_out_note("samples of other events", survey_.others));
    if (lost_ > 0) recording.losses.push_back({.reason = "perf's buffer was full", .count = lost_});
    if (!recording.threads.empty()) name_process();
    if (!std::ranges::is_sorted(recording.samples, {}, &Sample::time_ns))
      std::ranges::stable_sort(recording.samples, {}, &Sample::time_ns);
    return std::move(profile_).finish();
  }

 private:
  struct Line {
    Call call;
    std::string_view text;
    std::string_view place;  // "app.c:12", with -F +srcline
  };

  struct HashOfTexts {
    size_t operator()(const std::array<std::string_view, 3>& texts) const {
      const std::hash<std::string_view> hash;
      return hash(texts[0]) + 31 * hash(texts[1]) + 961 * hash(texts[2]);
    }
  };

  Result<> read_side_band(std::string_view line) {
    HP_CHECK(end_sample());
    is_skipping_ = true;
    constexpr std::string_view kLost = "PERF_RECORD_LOST lost ";
    if (const size_t at = line.find(kLost); at != line.npos)
      lost_ += parse_number<uint32_t>(trim(line.substr(at + kLost.size()))).value_or(0);
    return {};
  }

  Result<> end_sample() {
    Result<> added;
    if (!is_skipping_ && (header_ || !calls_.empty())) added = add_sample(header_.value_or(Header()));
    header_.reset();
    calls_.clear();
    leaf_place_ = {};
    is_skipping_ = false;
    return added;
  }

  Result<> add_sample(const Header& header) {
    if (calls_.empty()) {
      if (const std::optional<Call> leaf = parse_call(header.rest))
        calls_.push_back({*leaf, header.rest, leaf_place_});
    }
    Sample sample{.weight = header.period.value_or(1), .state = ThreadState::running};
    if (sample.weight > kMaxQuantity) return fail("the sample before it has too large a period");
    HP_TRY(sample.stack, stack());
    if (survey_.has_timeline && header.time_ns) {
      sample.time_ns = *header.time_ns - survey_.origin_ns;
      HP_TRY(sample.thread, thread_of(header));
    } else if (!header.command.empty()) {
      HP_TRY(sample.labels, profile_.add_labels({{"thread", header.command}}));
    }
    return profile_.add_sample(sample);
  }

  Result<StackId> stack() {
    StackId stack = kEmptyStack;
    size_t depth = 0;
    const auto is_inlined = [](const Line& line) { return line.call.file == kInlined; };
    if (calls_.size() - std::ranges::count_if(calls_, is_inlined) == kKernelStackLimit) {
      HP_TRY(const FrameId marker, profile_.add_frame({.function = std::string(kTruncatedName)}));
      HP_TRY(stack, profile_.add_callee(stack, marker, ++depth));
    }
    std::string_view file;
    for (Line& line : std::views::reverse(calls_)) {
      file = line.call.file = is_inlined(line) ? file : line.call.file;
      HP_TRY(const FrameId frame, known_frame(line));
      HP_TRY(stack, profile_.add_callee(stack, frame, ++depth));
    }
    return stack;
  }

  Result<FrameId> known_frame(const Line& line) {
    const std::array key{line.text, line.call.file, line.place};
    if (const auto known = frames_.find(key); known != frames_.end()) return known->second;
    HP_TRY(const FrameId frame, new_frame(line));
    return frames_[key] = frame;
  }

  Result<FrameId> new_frame(const Line& line) {
    Frame frame = frame_of_call(line.call, importers_);
    const std::string_view place = line.place.substr(0, line.place.find(" (inlined)"));
    const size_t colon = place.rfind(':');
    if (const auto number = parse_number<uint32_t>(place.substr(colon + 1));
        colon != place.npos && number > 0U) {
      frame.file = place.substr(0, colon);
      frame.line = *number;
    }
    return profile_.add_frame(std::move(frame));
  }

  // A thread that takes another name, as after exec, becomes a new one.
  Result<ThreadIndex> thread_of(const Header& header) {
    const auto [entry, added] = threads_.try_emplace({header.thread, header.command}, kNoThread);
    if (!added) return entry->second;
    pids_.insert(header.pid);
    HP_TRY(entry->second, profile_.add_thread(header.command, header.thread));
    return entry->second;
  }

  // The processes of a file are added up, and by default perf does not even print their ids.
  void name_process() {
    const std::vector<Thread>& threads = profile_.recording().threads;
    const bool has_one_name =
        std::ranges::count(threads, threads[0].name, &Thread::name) == std::ssize(threads);
    profile_.set_process(has_one_name ? threads[0].name : fmt::format("{} threads", threads.size()),
                         pids_.size() == 1 ? *pids_.begin() : 0);
  }

  Survey survey_;
  Importers importers_;
  ImportedProfile profile_;
  std::optional<Header> header_;
  std::vector<Line> calls_;  // leaf first
  std::string_view leaf_place_;
  bool is_skipping_ = false;
  uint64_t lost_ = 0;
  std::unordered_map<std::array<std::string_view, 3>, FrameId, HashOfTexts> frames_;
  std::map<std::pair<uint32_t, std::string_view>, ThreadIndex> threads_;
  std::set<uint32_t> pids_;
};

// A line of a folded file ends in a number, also if it is indented and begins with "add".
bool is_surely_call(std::string_view line) {
  const std::optional<Call> call = is_indented(line) ? parse_call(line) : std::nullopt;
  return call && (!call->file.empty() || (line.starts_with("\t ") && !call->symbol.empty()) ||
                  call->address.size() == 16);
}

}  // namespace

bool is_perf_script(std::string_view text) {
  std::string_view line;
  while (!text.empty() && (trim(line).empty() || is_comment(line))) line = next_line(text);
  if (is_side_band(line) && !line.contains(';')) return true;
  const std::optional<Header> header = header_in(line);
  if (!header) return is_surely_call(line);
  return (header->time_ns && !header->command.contains(';')) || is_surely_call(next_line(text)) ||
         (!header->event.empty() && is_surely_call(" " + std::string(header->rest)));
}

Result<Recording> read_perf_script(std::string_view text, Importers importers) {
  HP_TRY(Survey found, survey(text));
  PerfScriptReader reader(std::move(found), importers);
  for (size_t number = 1; !text.empty(); ++number) {
    if (const Result<> read = reader.read_line(next_line(text)); !read)
      return wrap(read.error(), fmt::format("line {}", number));
  }
  return std::move(reader).finish();
}

}  // namespace hotprobe::formats
