#include "formats/folded.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "analysis/call_tree.h"
#include "base/clock.h"
#include "base/lines.h"
#include "base/text.h"
#include "formats/imported.h"
#include "formats/sample_counts.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

std::string folded_name(const Frame& frame) {
  std::string name = printable(frame.name());
  std::ranges::replace(name, ';', ':');
  return trim(name).empty() ? std::string(kUnknownName) : name;
}

struct Weight {
  int64_t whole = 0;
  int64_t thousandths = 0;
};

std::optional<Weight> parse_weight(std::string_view text) {
  constexpr uint64_t kMost = kMaxQuantity / kFractionsScale;
  if (const auto whole = parse_number<uint64_t>(text)) {
    return *whole <= kMost ? std::optional(Weight{static_cast<int64_t>(*whole), 0}) : std::nullopt;
  }
  double value = 0;  // also with an exponent, as awk prints large sums
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool in_range = value >= 0 && value < static_cast<double>(kMost);
  if (status != std::errc() || end != text.data() + text.size() || !in_range) return std::nullopt;
  const int64_t scaled = value > 0 ? std::max<int64_t>(1, std::llround(value * kFractionsScale)) : 0;
  return Weight{scaled / kFractionsScale, scaled % kFractionsScale};
}

bool ends_with_number(std::string_view name) {
  const size_t gap = name.find_last_of(" \t");
  return gap != std::string_view::npos && parse_weight(name.substr(gap + 1));
}

class FoldedReader {
 public:
  Result<> read_line(std::string_view line) {
    const size_t gap = line.find_last_of(" \t");
    const auto weight = gap == std::string_view::npos ? std::nullopt : parse_weight(line.substr(gap + 1));
    if (line.starts_with("# ") || (line.starts_with('#') && !weight)) return {};
    if (!weight) {
      constexpr size_t kQuoted = 60;
      return fail(
          "expected a stack, a space and a count of 0 or more, as in 'main;work 12', but found '{}{}'",
          line.size() > kQuoted ? "..." : "", line.substr(line.size() - std::min(line.size(), kQuoted)));
    }
    StackId stack = kEmptyStack;
    size_t depth = 0;
    for (std::string_view rest = line.substr(0, gap); !rest.empty();) {
      const std::string_view name = trim(take_until(rest, ';'));
      if (name.empty()) continue;
      if (may_have_two_counts_) may_have_two_counts_ = ends_with_number(name) == rest.empty();
      HP_TRY(const FrameId frame, frame_for(name));
      HP_TRY(stack, profile_.add_callee(stack, frame, ++depth));
    }
    has_fractions_ = has_fractions_ || weight->thousandths != 0;
    return profile_.add_sample(
        {.weight = weight->whole * kFractionsScale + weight->thousandths, .stack = stack});
  }

  Result<Recording> finish() && {
    Recording& recording = profile_.recording();
    if (may_have_two_counts_ && !frames_.empty()) {
      return fail_with_fix("every line has two counts, as difffolded.pl writes them",
                           "give the two files that it was made of to hotprobe diff");
    }
    recording.engine = fmt::format("folded{}", kPlainCountsSuffix);
    if (has_fractions_) {
      recording.notes.emplace_back(std::string(kFractionsNote));
    } else {
      for (Sample& sample : recording.samples) sample.weight /= kFractionsScale;
    }
    infer_counts(recording, Event::cpu, {.may_be_counts = !has_fractions_});
    return std::move(profile_).finish();
  }

 private:
  Result<FrameId> frame_for(std::string_view name) {
    if (const auto known = frames_.find(name); known != frames_.end()) return known->second;
    HP_TRY(const FrameId frame, profile_.add_frame({.function = std::string(name)}));
    return frames_[name] = frame;
  }

  ImportedProfile profile_;
  std::unordered_map<std::string_view, FrameId> frames_;
  bool has_fractions_ = false;
  bool may_have_two_counts_ = true;  // every last name, and no other, has ended with a number
};

}  // namespace

Result<> write_folded(const Recording& recording, std::optional<Event> event, const Sink& sink) {
  const Event written = events_to_write(recording, event).front();
  analysis::CallTree tree{analysis::FrameRules()};
  const std::vector<StackId> nodes = tree.add(recording);
  std::vector<int64_t> weights(tree.nodes().size());
  for (const Sample& sample : recording.samples) {
    if (sample.event == written) weights[nodes[sample.stack]] += sample.weight;
  }
  std::vector<std::string> names;
  names.reserve(tree.frames().size());
  for (const Frame& frame : tree.frames()) names.push_back(folded_name(frame));

  const int64_t divisor = unit_of(recording, written) == Unit::nanoseconds ? kMicrosecond : 1;
  BufferedSink out(sink);
  for (StackId node = 0; node < weights.size() && !out.failed(); ++node) {
    if (weights[node] == 0) continue;
    if (node == kEmptyStack) out.write(kUnknownName);
    std::string_view separator;
    for (const Frame* frame : tree.path(node)) {
      out.write(std::exchange(separator, ";"));
      out.write(names[frame - tree.frames().data()]);
    }
    out.write(fmt::format(" {}\n", std::max<int64_t>(1, (weights[node] + divisor / 2) / divisor)));
  }
  return out.finish();
}

Result<Recording> read_folded(std::string_view text) {
  FoldedReader reader;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = take_line(text);
    // Not only on the first line: files get joined with cat.
    line = without_byte_order_mark(line);
    line = trim(line);
    if (line.empty()) continue;
    if (const Result<> read = reader.read_line(line); !read) {
      return wrap(read.error(), fmt::format("line {}", number));
    }
  }
  return std::move(reader).finish();
}

}  // namespace hotprobe::formats
