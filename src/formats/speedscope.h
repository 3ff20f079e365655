// speedscope's own format: one profile for each event and thread, in time order.
#pragma once

#include <memory>

#include "formats/output.h"

namespace hotprobe::formats {

// Takes a capture chunk by chunk. Its memory follows the distinct stacks and the threads, not the samples.
class SpeedscopeWriter {
 public:
  // Without `only`, every event.
  explicit SpeedscopeWriter(std::optional<profile::Event> only);
  ~SpeedscopeWriter();

  // A failure is kept for write().
  void add(const profile::Recording& chunk);
  Result<> write(const Sink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Result<> write_speedscope(const profile::Recording& recording, std::optional<profile::Event> event,
                          const Sink& sink);

}  // namespace hotprobe::formats
