// The child that profiles one target. It encodes its chunks itself, so the agent only passes bytes on.
#pragma once

#include "agent/child.h"
#include "agent/plan.h"
#include "agent/tally.h"

namespace hotprobe::agent {

// To the worker: first its job, then its names, and those again whenever they change.
// `lost` are the samples that went with earlier workers, which its first chunk tells of.
Message job_message(const Config& config, const Found& found, const Plan& plan, uint64_t lost);
Message names_message(const Plan& plan);

// From the worker. The first field of a message says which it is.
namespace report {
constexpr const char* kAttached = "attached";  // engine
constexpr const char* kNote = "note";          // text
constexpr const char* kUpload = "upload";      // the number of its Format, body
constexpr const char* kChunk = "chunk";        // samples, lost samples, cost to the target in ns
constexpr const char* kEnded = "ended";        // the number of its Ending, reason
}  // namespace report

enum class Ending : uint8_t {
  finished,  // it was told to, or its window is over
  lent,      // a hotprobe with which it cannot share has the target
  exited,
  failed,
};

// Takes a job from the link and does it. `taken` counts its samples.
void do_job(runtime::Drivers drivers, Link& link, const Tally& taken);

// The child's side.
Result<> run_worker(runtime::Drivers drivers);

}  // namespace hotprobe::agent
