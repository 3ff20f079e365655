#include "formats/speedscope.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/call_tree.h"
#include "profile/units.h"

namespace hotprobe::formats {

using namespace profile;

namespace {

struct Profile {
  std::string name;
  std::vector<std::pair<StackId, int64_t>> runs;  // a node of the tree and its weight
  int64_t total = 0;

  void add(StackId node, int64_t weight) {
    if (runs.empty() || runs.back().first != node) runs.emplace_back(node, 0);
    runs.back().second += weight;
    total += weight;
  }
};

class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const Recording& recording, const Sink& sink)
      : recording_(recording), nodes_(tree_.add(recording)), out_(sink) {}

  Result<> write(const std::vector<Event>& events) {
    out_.write(fmt::format(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json",)"
                           R"("exporter":"hotprobe","name":{},"activeProfileIndex":0,"shared":{{"frames":[)",
                           json_string(recording_title(recording_))));
    for (const Frame& frame : tree_.frames()) {
      const std::string& place = frame.file.empty() ? frame.module : frame.file;
      out_.write(
          fmt::format("{{\"name\":{},\"file\":{}}},\n", json_string(frame.name()), json_string(place)));
    }
    out_.write(fmt::format(R"({{"name":"{}"}}]}},"profiles":[)", kUnknownName));
    std::string_view separator;
    for (const Event event : events) {
      for (const Profile& profile : profiles_of(event)) {
        out_.write(std::exchange(separator, ",\n"));
        write_profile(profile, unit_of(recording_, event));
      }
    }
    out_.write("]}\n");
    return out_.finish();
  }

 private:
  // speedscope cannot merge threads itself, and a server's work is spread over many.
  std::vector<Profile> profiles_of(Event event) const {
    std::vector<Profile> profiles;
    std::vector<int64_t> totals(tree_.nodes().size());
    for (const auto& [thread, samples] : samples_by_thread(recording_, event)) {
      Profile& profile = profiles.emplace_back();
      profile.name = fmt::format("{}: {}", to_string(event), thread_title(recording_, thread));
      for (const Sample* sample : samples) {
        profile.add(nodes_[sample->stack], sample->weight);
        totals[nodes_[sample->stack]] += sample->weight;
      }
    }
    if (profiles.size() == 1) return profiles;
    std::ranges::stable_sort(profiles, std::greater(), &Profile::total);
    Profile& all =
        *profiles.insert(profiles.begin(), {.name = fmt::format("{}: all threads", to_string(event))});
    for (StackId node = 0; node < totals.size(); ++node) {
      if (totals[node] > 0) all.add(node, totals[node]);
    }
    return profiles;
  }

  void write_profile(const Profile& profile, Unit unit) {
    out_.write(fmt::format(
        R"({{"type":"sampled","name":{},"unit":"{}","startValue":0,"endValue":{},"samples":[)",
        json_string(profile.name), unit == Unit::count ? "none" : to_string(unit), profile.total));
    std::string_view separator;
    for (const auto& [node, weight] : profile.runs) {
      out_.write(std::exchange(separator, ","));
      out_.write(frame_list(node));
    }
    out_.write("],\"weights\":[");
    separator = "";
    for (const auto& [node, weight] : profile.runs) {
      out_.write(std::exchange(separator, ","));
      out_.write(std::to_string(weight));
    }
    out_.write("]}");
  }

  const std::string& frame_list(StackId node) {
    std::string& text = frame_lists_[node];
    if (!text.empty()) return text;
    if (node == kEmptyStack) return text = fmt::format("[{}]", tree_.frames().size());
    for (const Frame* frame : tree_.path(node)) {
      text += text.empty() ? '[' : ',';
      text += std::to_string(frame - tree_.frames().data());
    }
    return text += ']';
  }

  const Recording& recording_;
  analysis::CallTree tree_;
  std::vector<StackId> nodes_;
  std::unordered_map<StackId, std::string> frame_lists_;
  BufferedSink out_;
};

}  // namespace

Result<> write_speedscope(const Recording& recording, std::optional<Event> event, const Sink& sink) {
  return SpeedscopeWriter(recording, sink).write(events_to_write(recording, event));
}

}  // namespace hotprobe::formats
