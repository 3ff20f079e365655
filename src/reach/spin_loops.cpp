#include "reach/spin_loops.h"

#include <ranges>

#include "capture/capture.h"
#include "dotnet/clr/managed_code.h"

namespace hotprobe::reach {
namespace {

constexpr int64_t kWatchNs = 400 * kMillisecond;
constexpr double kSamplesPerSecond = 500;
constexpr int kLeastSamples = 2;
// The runtime spins too, as for its own locks, but further from managed code.
constexpr int kMostNativeFrames = 2;

}  // namespace

std::string find_spin_loop(const runtime::Subject& subject, std::string_view assembly) {
  const auto capture = capture::Capture::start(
      subject,
      {.rates = {.cpu_hz = kSamplesPerSecond}, .engine = runtime::EngineChoice::probe, .max_overhead = 1});
  if (!capture) return "";
  (*capture)->run_until(Deadline::after(kWatchNs), [] { return false; });
  const profile::Recording recording = (*capture)->stop();

  std::map<std::string, int> counts;
  for (const profile::Sample& sample : recording.samples) {
    const std::vector<profile::FrameId> stack = recording.frames_of(sample.stack);
    if (stack.empty() || recording.frames[stack.back()].function != dotnet::clr::kSpinWaitName) continue;
    int native_frames = 0;
    for (const profile::FrameId id : std::views::reverse(stack)) {
      const profile::Frame& frame = recording.frames[id];
      // A category, such as [collection], stands for many of the runtime's frames.
      if (frame.kind == profile::FrameKind::native &&
          (frame.function.starts_with('[') || ++native_frames > kMostNativeFrames))
        break;
      if (frame.kind != profile::FrameKind::managed || frame.class_name == "System.Threading.Thread")
        continue;
      if (frame.module == assembly && ++counts[frame.name()] == kLeastSamples) return frame.name();
      break;
    }
  }
  return "";
}

}  // namespace hotprobe::reach
