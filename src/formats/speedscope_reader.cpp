#include "formats/speedscope_reader.h"

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/text.h"
#include "formats/imported.h"
#include "formats/sample_counts.h"
#include "formats/speedscope_document.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

constexpr FrameId kNoFrame = UINT32_MAX;
constexpr std::string_view kAllThreads = "all threads";

// A profile of the file, and what becomes of it.
struct Part {
  const speedscope::Profile* source = nullptr;
  std::string_view thread;
  Event event = Event::cpu;
  int64_t scale = 1;  // from its unit to the event's
  bool has_unit = false;
  bool names_event = false;

  double start() const {
    return source->events.empty() ? source->start
                                  : std::min(source->start, source->events[0].at.value_or(source->start));
  }
  double start_ns() const { return start() * static_cast<double>(scale); }
  bool is_evented() const { return source->type == "evented"; }
  bool is_timeline() const { return is_evented() && has_unit && event == Event::wall; }
};

// hotprobe names a profile "wall: worker (4711)". Of other writers only the unit is known.
Result<Part> describe(const speedscope::Profile& source, bool is_own) {
  Part part{.source = &source, .thread = source.name};
  if (source.type != "sampled" && source.type != "evented")
    return fail("its type is '{}', not sampled or evented", source.type.substr(0, 40));
  const std::optional<int64_t> unit_ns = nanoseconds_in(source.unit);
  part.has_unit = unit_ns || source.unit == "bytes";
  if (!part.has_unit && source.unit != "none")
    return fail("its unit is '{}', not a unit of time, bytes or none", source.unit.substr(0, 40));
  part.scale = unit_ns.value_or(1);
  part.event = source.unit == "bytes"         ? Event::alloc
               : unit_ns && part.is_evented() ? Event::wall
                                              : Event::cpu;
  std::string_view rest = source.name;
  if (const auto event = parse_event(take_until(rest, ':')); event && is_own) {
    part.event = *event;
    part.names_event = true;
    part.thread = trim(rest);
  }
  return part;
}

bool has_fractions(const speedscope::Profile& source) {
  const auto is_fraction = [](double value) { return value != std::floor(value); };
  return std::ranges::any_of(source.weights, is_fraction) ||
         std::ranges::any_of(source.events,
                             [&](const auto& event) { return is_fraction(event.at.value_or(0)); });
}

Result<int64_t> scaled(double value, int64_t scale) {
  const double product = value * static_cast<double>(scale);
  if (!(std::abs(product) < static_cast<double>(kMaxQuantity))) return fail("{} is too large", value);
  return std::llround(product);
}

// The number in "Thread (4711)"; 0 if there is none.
uint32_t id_in(std::string_view name) {
  take_until(name, '(');
  return parse_number<uint32_t>(take_until(name, ')')).value_or(0);
}

class SpeedscopeReader {
 public:
  SpeedscopeReader(const speedscope::Document& document, Importers importers) : document_(document) {
    const auto found = std::ranges::find_if(importers, [&](const Importer& importer) {
      return document.exporter.starts_with(importer.speedscope_exporter);
    });
    if (found != importers.end()) importer_ = &*found;
  }

  Result<Recording> read() && {
    profile_.recording().engine = "speedscope";
    HP_CHECK(choose_parts());
    HP_CHECK(add_frames());
    HP_CHECK(add_sampled_stacks());
    for (const Part& part : parts_) {
      const Result<> added = part.is_evented() ? add_events(part) : add_samples(part);
      if (!added) return in_profile(*part.source, added.error());
    }
    count_samples();
    return std::move(profile_).finish();
  }

 private:
  Failure in_profile(const speedscope::Profile& source, const Error& error) const {
    return wrap(error, fmt::format("profile {}", &source - document_.profiles.data() + 1));
  }

  void count_samples() {
    // A timeline joins equal samples, so even its shortest stretch can be long. Its writers look more often.
    constexpr int64_t kLongestTimelinePeriodNs = 100 * kMillisecond;
    std::map<Event, WeightFacts> by_event;
    for (const Part& part : parts_) {
      WeightFacts& facts = by_event[part.event];
      facts.resolution = std::max(facts.resolution, part.scale);
      facts.may_be_counts = facts.resolution == 1;
      if (part.is_timeline()) facts.longest_period = kLongestTimelinePeriodNs;
    }
    for (const auto& [event, facts] : by_event) infer_counts(profile_.recording(), event, facts);
  }

  Result<> choose_parts() {
    std::map<Event, size_t> counts;
    for (const speedscope::Profile& source : document_.profiles) {
      const Result<Part> part = describe(source, document_.exporter == "hotprobe");
      if (!part) return in_profile(source, part.error());
      // Where threads follow, hotprobe's first profile of an event is their sum.
      if (++counts[part->event] == 2 && parts_.back().event == part->event && parts_.back().names_event &&
          parts_.back().thread == kAllThreads)
        parts_.pop_back();
      parts_.push_back(*part);
    }
    settle_plain_numbers();
    for (const Part& part : parts_) {
      if (part.is_timeline() && (earliest_ == nullptr || part.start_ns() < earliest_->start_ns()))
        earliest_ = &part;
    }
    const auto is_guessed = [](const Part& part) {
      return !part.names_event && part.has_unit && part.event == Event::cpu;
    };
    if (std::ranges::any_of(parts_, is_guessed)) {
      profile_.recording().notes.emplace_back(
          "the event cpu stands for the file's sampled time, which may include waiting");
    }
    return {};
  }

  // A recording has either times and bytes, or numbers without a unit.
  void settle_plain_numbers() {
    Recording& recording = profile_.recording();
    const auto is_plain = [](const Part& part) { return !part.has_unit && part.event != Event::exception; };
    std::vector<std::string> names;
    for (const Part& part : parts_) {
      if (is_plain(part)) names.push_back(part.source->name);
    }
    if (names.empty()) return;
    if (std::ranges::any_of(parts_, &Part::has_unit)) {
      recording.notes.push_back(left_out_note("profiles without a unit, beside others that have one", names));
      std::erase_if(parts_, is_plain);
      return;
    }
    recording.engine += kPlainCountsSuffix;
    if (std::ranges::none_of(parts_, [](const Part& part) { return has_fractions(*part.source); })) return;
    recording.notes.emplace_back(std::string(kFractionsNote));
    for (Part& part : parts_) part.scale = kFractionsScale;
  }

  // TraceEvent has frames that are no code: the process and the thread above a stack, and a state below it.
  bool is_decoration(std::string_view name) const {
    // The arguments of a process can hold anything.
    const bool is_process = name.starts_with("Process") && name.find(' ') < name.find('!');
    if (importer_ == nullptr || (name.contains('!') && !is_process)) return false;
    return name == "CPU_TIME" || name == "UNMANAGED_CODE_TIME" || name == "Threads" ||
           name == "(Non-Activities)" || name.starts_with("Thread (") || name.starts_with("Process");
  }

  Result<> add_frames() {
    for (const speedscope::Frame& source : document_.frames) {
      frames_.push_back(kNoFrame);
      if (is_decoration(source.name)) {
        if (source.name.starts_with("Process")) process_ = source.name;
        continue;
      }
      Frame frame =
          importer_ != nullptr ? importer_->speedscope_frame(source.name) : Frame{.function = source.name};
      frame.file = source.file;
      frame.line = source.line;
      HP_TRY(frames_.back(), profile_.add_frame(std::move(frame)));
    }
    return {};
  }

  struct Node {
    StackId stack = kEmptyStack;
    uint32_t depth = 0;  // with decorations
  };

  Result<Node> callee(const Node& caller, uint32_t frame) {
    if (frame >= frames_.size()) return fail("it refers to frame {}, which the file does not have", frame);
    if (caller.depth >= kMaxStackDepth) return fail("a stack is deeper than {} frames", kMaxStackDepth);
    Node node{caller.stack, caller.depth + 1};
    if (frames_[frame] == kNoFrame) return node;
    HP_TRY(node.stack, profile_.add_callee(caller.stack, frames_[frame], node.depth));
    return node;
  }

  Result<> add_sampled_stacks() {
    sampled_.resize(document_.stacks.size());
    for (StackId id = 1; id < sampled_.size(); ++id) {
      const Result<Node> node = callee(sampled_[document_.stacks[id].caller], document_.stacks[id].frame);
      if (!node) return wrap(node.error(), "a sample");
      sampled_[id] = *node;
    }
    return {};
  }

  // Without a time axis a thread is only a label, as in pprof.
  Result<LabelSetId> labels_of(const Part& part) {
    if (part.thread.empty() || part.thread == kAllThreads || parts_.size() == 1) return kNoLabels;
    return profile_.add_labels({{"thread", part.thread}});
  }

  Result<> add_samples(const Part& part) {
    const speedscope::Profile& source = *part.source;
    if (source.samples.size() != source.weights.size())
      return fail("it has {} samples and {} weights", source.samples.size(), source.weights.size());
    Sample sample{.event = part.event};
    HP_TRY(sample.labels, labels_of(part));
    for (size_t i = 0; i < source.samples.size(); ++i) {
      if (source.weights[i] < 0) return fail("weight {} is negative", i + 1);
      HP_TRY(sample.weight, scaled(source.weights[i], part.scale));
      sample.stack = sampled_[source.samples[i]].stack;
      HP_CHECK(profile_.add_sample(sample));
    }
    return {};
  }

  // The frames of an evented profile that are open, and since when nothing has changed.
  struct Cursor {
    struct Open {
      uint32_t frame = 0;
      Node node;
    };
    std::vector<Open> open;
    std::optional<int64_t> since;
    Sample sample;
  };

  Result<> add_events(const Part& part) {
    Cursor cursor{.sample = {.event = part.event}};
    if (!part.is_timeline()) {
      HP_TRY(cursor.sample.labels, labels_of(part));
    } else if (!part.source->events.empty()) {
      HP_TRY(cursor.sample.thread, add_thread(part.thread));
    }
    size_t number = 0;
    for (const speedscope::Event& event : part.source->events) {
      ++number;
      if (const Result<> added = add_event(part, event, cursor); !added)
        return wrap(added.error(), fmt::format("event {}", number));
    }
    if (cursor.open.empty()) return {};
    return fail("frame {} is opened and never closed", cursor.open.back().frame);
  }

  Result<ThreadIndex> add_thread(std::string_view name) {
    if (profile_.recording().processes.empty()) {
      // "Process64 dotnet (4711) Args: Shop.dll"; the arguments may hold secrets.
      std::string_view rest = process_;
      take_word(rest);
      const std::string_view program = trim(take_until(rest, '('));
      profile_.set_process(program.empty() ? document_.name : program, id_in(process_));
    }
    const uint32_t id = importer_ != nullptr ? id_in(name) : 0;
    return profile_.add_thread(id != 0 && name.ends_with(fmt::format("({})", id)) ? "" : name, id);
  }

  // In the part's own unit. Times since 1970 would lose digits in any other.
  double origin_of(const Part& part) const {
    if (!part.is_timeline()) return part.start();
    return earliest_->start() * (static_cast<double>(earliest_->scale) / static_cast<double>(part.scale));
  }

  Result<> add_event(const Part& part, const speedscope::Event& event, Cursor& cursor) {
    using Type = speedscope::Event::Type;
    if (!event.at || !event.frame || event.type == Type::missing)
      return fail(R"(it needs "at", the number of a "frame", and a "type" of O or C)");
    HP_TRY(const int64_t now, scaled(*event.at - origin_of(part), part.scale));
    if (now < cursor.since.value_or(0)) return fail("it is earlier than the one before");
    if (!cursor.open.empty()) HP_CHECK(add_stretch(cursor, now));
    cursor.since = now;
    if (event.type == Type::open) {
      HP_TRY(const Node node, callee(cursor.open.empty() ? Node() : cursor.open.back().node, *event.frame));
      cursor.open.push_back({*event.frame, node});
    } else if (cursor.open.empty() || cursor.open.back().frame != *event.frame) {
      return fail("it closes frame {}, which is not the last that was opened", *event.frame);
    } else {
      cursor.open.pop_back();
    }
    return {};
  }

  Result<> add_stretch(const Cursor& cursor, int64_t end) {
    Recording& recording = profile_.recording();
    Sample sample = cursor.sample;
    sample.stack = cursor.open.back().node.stack;
    sample.weight = end - *cursor.since;
    if (sample.thread == kNoThread) return profile_.add_sample(sample);
    sample.time_ns = *cursor.since;
    if (importer_ != nullptr) sample.state = state_of(cursor);
    if (!recording.samples.empty()) {
      Sample& last = recording.samples.back();
      if (last.thread == sample.thread && last.stack == sample.stack &&
          last.time_ns + last.weight == sample.time_ns) {
        if (sample.weight > last.weight) last.state = sample.state;
        last.weight += sample.weight;
        return {};
      }
    }
    return profile_.add_sample(sample);
  }

  // As for a trace: on Linux the runtime takes nearly every sample for unmanaged, so the last frame decides.
  ThreadState state_of(const Cursor& cursor) {
    const Recording& recording = profile_.recording();
    const StackId stack = cursor.open.back().node.stack;
    if (document_.frames[cursor.open.back().frame].name == "CPU_TIME") return ThreadState::running;
    const bool blocks =
        stack == kEmptyStack || importer_->may_block(recording.frames[recording.stacks[stack].frame]);
    return blocks ? ThreadState::waiting : ThreadState::running;
  }

  const speedscope::Document& document_;
  const Importer* importer_ = nullptr;  // that knows the exporter
  ImportedProfile profile_;
  std::vector<Part> parts_;
  std::vector<FrameId> frames_;  // by the file's index
  std::vector<Node> sampled_;    // by the document's stack
  std::string_view process_;
  const Part* earliest_ = nullptr;  // of the timelines
};

}  // namespace

bool is_json_object(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

Result<Recording> read_speedscope(std::string_view json, Importers importers) {
  HP_TRY(const speedscope::Document document, speedscope::parse(json));
  return SpeedscopeReader(document, importers).read();
}

}  // namespace hotprobe::formats
