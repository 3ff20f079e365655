// Recordings for the tests of everything that reads them.
#pragma once

#include "base/clock.h"
#include "base/text.h"
#include "profile/interning.h"
#include "support/property.h"

namespace hotprobe::testing {

// Makes a recording from stacks written as "Class.Root;Class.Leaf".
class Script {
 public:
  static constexpr int64_t kStartNs = 1'700'000'000 * kSecond;
  static constexpr int64_t kCpuPeriodNs = 10 * kMillisecond;
  static constexpr int64_t kWallPeriodNs = 100 * kMillisecond;

  explicit Script(int64_t start_ns = kStartNs) {
    recording.start_ns = recording.end_ns = start_ns;
    recording.engine = "probe";
    recording.events = {profile::Event::cpu, profile::Event::wall};
    recording.processes.push_back({.pid = 7, .command = "dotnet Shop.dll", .runtime = "dotnet"});
  }

  profile::ThreadIndex thread(const std::string& name) {
    const auto index = static_cast<uint32_t>(recording.threads.size());
    recording.threads.push_back({.id = index + 1U, .os_id = 100 + index, .name = name});
    recording.threads.back().start_ns = recording.threads.back().end_ns = recording.start_ns;
    return index;
  }

  profile::StackId stack(std::string_view text) {
    std::vector<profile::FrameId> path;
    for (const std::string_view name : split(text, ';')) {
      path.push_back(frames_.intern(recording.frames, frame(name)));
    }
    return stacks_.intern(recording.stacks, path);
  }

  // Both go on from where the thread was last seen.
  void cpu(profile::ThreadIndex thread, std::string_view text, int samples) {
    for (int i = 0; i < samples; ++i) {
      add({.weight = kCpuPeriodNs,
           .thread = thread,
           .stack = stack(text),
           .state = profile::ThreadState::running});
    }
  }
  void wall(profile::ThreadIndex thread, std::string_view text, uint32_t looks,
            profile::ThreadState state = profile::ThreadState::waiting) {
    add({.weight = looks * kWallPeriodNs,
         .thread = thread,
         .stack = stack(text),
         .count = looks,
         .event = profile::Event::wall,
         .state = state});
  }

  profile::Recording recording;

 private:
  // "Class.Function:line", or "[marker]".
  static profile::Frame frame(std::string_view text) {
    if (text.starts_with('[')) return {.function = std::string(text), .kind = profile::FrameKind::synthetic};
    const std::string_view name = take_until(text, ':');
    const size_t dot = name.rfind('.');
    return {.function = std::string(name.substr(dot + 1)),
            .class_name = std::string(name.substr(0, dot == std::string_view::npos ? 0 : dot)),
            .module = name.starts_with("System.") ? "System.Private.CoreLib" : "Shop",
            .file = text.empty() ? "" : "Shop.cs",
            .line = parse_number<uint32_t>(text).value_or(0),
            .kind = profile::FrameKind::managed};
  }

  void add(profile::Sample sample) {
    int64_t& clock = clocks_.try_emplace({sample.thread, sample.event}, recording.start_ns).first->second;
    sample.time_ns = clock;
    clock += sample.weight;
    recording.end_ns = std::max(recording.end_ns, clock);
    recording.threads[sample.thread].end_ns = std::max(recording.threads[sample.thread].end_ns, clock);
    recording.samples.push_back(sample);
  }

  profile::FrameIndex frames_;
  profile::StackIndex stacks_;
  std::map<std::pair<profile::ThreadIndex, profile::Event>, int64_t> clocks_;
};

// Few names, so that stacks recur and share frames.
inline profile::Recording random_recording(Random& random) {
  Script script;
  const uint64_t threads = 1 + random.below(4);
  for (uint64_t i = 0; i < threads; ++i) script.thread(valid_utf8(random.bytes(8)));
  for (uint64_t left = 1 + random.below(60); left > 0; --left) {
    std::string text = "A.Main";
    for (uint64_t depth = random.below(5); depth > 0; --depth) {
      text += fmt::format(";A.f{}:{}", random.below(3), random.below(2));
    }
    const auto thread = static_cast<profile::ThreadIndex>(random.below(threads));
    if (random.one_in(2)) {
      script.cpu(thread, text, static_cast<int>(1 + random.below(3)));
    } else {
      script.wall(thread, text, 1 + random.below(3), static_cast<profile::ThreadState>(1 + random.below(3)));
    }
  }
  return script.recording;
}

}  // namespace hotprobe::testing
