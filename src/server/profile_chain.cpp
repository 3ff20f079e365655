#include "server/profile_chain.h"

#include <algorithm>

namespace hotprobe::server {

using namespace profile;

namespace {

Recording stacks_alone(Recording all) {
  for (Sample& sample : all.samples) {
    sample.thread = kNoThread;
    sample.context = kNoContext;
  }
  return {
      .frames = std::move(all.frames), .stacks = std::move(all.stacks), .samples = std::move(all.samples)};
}

}  // namespace

void ProfileChain::add(const Digest& id, Recording recording) {
  // An import has all its samples at its start.
  if (std::ranges::none_of(recording.samples,
                           [&](const Sample& each) { return each.time_ns > recording.start_ns; }))
    return add_totals(std::move(recording));
  const int64_t duration_ns = std::max<int64_t>(0, recording.end_ns - recording.start_ns);
  for (Sample& sample : recording.samples)
    sample.time_ns = std::clamp<int64_t>(sample.time_ns - recording.start_ns, 0, duration_ns);
  links_.emplace(std::pair{recording.start_ns, id},
                 Link{so_far().samples.size(), recording.samples.size(), duration_ns});
  merger_.add(stacks_alone(std::move(recording)));
}

void ProfileChain::add_totals(Recording totals) {
  for (Sample& sample : totals.samples) sample.time_ns = 0;
  merger_.add(stacks_alone(std::move(totals)));
}

Recording ProfileChain::take(int64_t start_ns) && {
  Recording chain = std::move(merger_).take();
  for (const auto& [order, link] : links_) {
    for (Sample& sample : std::span(chain.samples).subspan(link.first_sample, link.samples))
      sample.time_ns += start_ns;
    start_ns += link.duration_ns;
  }
  return chain;
}

}  // namespace hotprobe::server
