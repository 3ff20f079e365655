#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "profile/recording.h"

namespace hotprobe::profile {

// A capture that is running, whatever it is taken from. Destroying it without stop() lets the target go too.
class ChunkSource {
 public:
  virtual ~ChunkSource() = default;

  // Collects until the deadline, until `cancelled` says so (it is asked after every signal and at least ten
  // times a second), or until the capture cannot go on; only then is the result false. Call it at least every
  // few seconds, or we are taken for dead and the target is let go.
  virtual bool run_until(Deadline deadline, const std::function<bool()>& cancelled) = 0;

  // Collects for that long, and hands `store` a chunk every `chunk_ns`. The last one is left for stop().
  // False if the capture could not go on.
  bool pump(int64_t duration_ns, int64_t chunk_ns, const std::function<bool()>& cancelled,
            const std::function<void(Recording)>& store);

  // What has been collected since the last cut.
  virtual Recording cut() = 0;
  // Lets the target go, and returns the last chunk.
  virtual Recording stop() = 0;

  virtual std::string_view engine() const = 0;
  virtual uint64_t samples_so_far() const = 0;
  // The notes that have come up since the last call. They are in the chunks too.
  virtual std::vector<std::string> take_new_notes() = 0;
};

}  // namespace hotprobe::profile
