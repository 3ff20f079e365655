// The child that profiles one target. It encodes its chunks itself, so the agent only passes bytes on.
#pragma once

#include "agent/child.h"
#include "agent/plan.h"
#include "agent/tally.h"
#include "analysis/frame_rules.h"
#include "watch/triggers.h"

namespace hotprobe::agent {

// To the worker. A new Plan follows whenever the names change.
struct Job {
  pid_t pid = 0;
  uint64_t start_ticks = 0;
  Sampling sampling;
  std::vector<Format> formats;
  uint64_t lost_before = 0;  // the samples that went with earlier workers, which its first chunk tells of
  Plan plan;
  watch::LastFirings fired_ns;  // under earlier workers
};

Job make_job(const Config& config, const Found& found, Plan plan, uint64_t lost_before);

enum class Ending : uint8_t {
  finished,  // it was told to, or its window is over
  lent,      // a hotprobe with which it cannot share has the target
  exited,
  failed,
};

// From the worker.
namespace report {
struct Attached {
  std::string engine;
};
struct Note {
  std::string text;
};
struct Body {
  Format format = Format::hotprobe;
  std::string bytes;
};
struct Chunk {
  uint64_t samples = 0;
  uint64_t lost = 0;
  uint64_t cost_ns = 0;  // to the target
};
struct Fired {
  watch::Firing firing;
};
struct End {
  Ending ending = Ending::failed;
  std::string reason;
};
}  // namespace report
using Report =
    std::variant<report::Attached, report::Note, report::Body, report::Chunk, report::End, report::Fired>;

// Takes a job from the link and does it. `taken` counts its samples.
void do_job(runtime::Drivers drivers, analysis::FrameRules frame_rules, Link& link, const Tally& taken);

// The child's side.
Result<> run_worker(runtime::Drivers drivers, analysis::FrameRules frame_rules);

}  // namespace hotprobe::agent
