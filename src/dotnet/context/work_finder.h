#pragma once

#include "dotnet/context/awaiters.h"
#include "dotnet/context/copied_objects.h"
#include "dotnet/context/plumbing.h"

namespace hotprobe::dotnet::context {

// Picks, among the objects that a stack points to, those that its frames really work on. A stack also has
// words that earlier calls have left. All that it is given must outlive it.
class WorkFinder {
 public:
  WorkFinder(const Frames& frames, std::span<const unwind::Place> places, const CopiedObjects& copy,
             objects::Types& types, Awaiters& awaiters)
      : frames_(frames), places_(places), copy_(copy), types_(types), awaiters_(awaiters) {}

  // Those who await the work of that entry. Nothing if its task is not among the objects.
  std::optional<Chain> chain_above(const Entry& entry);
  // The command of a database that the work of that entry runs; false if there is none.
  Object command(const std::optional<Entry>& entry) const;

 private:
  // The one that fits and is most often in the frames from `callee` to `caller`. Failing that, a callee may
  // have saved it from a register.
  Object likeliest(size_t callee, size_t caller, const std::function<bool(const Object&)>& fits) const;
  uint64_t sp_of(size_t frame) const { return frame < places_.size() ? places_[frame].sp : 0; }
  std::optional<Chain> above_box(const Entry& entry);
  std::optional<Chain> above_continuation(const Entry& entry);
  std::optional<Chain> of_request(const Entry& entry);

  const Frames& frames_;
  std::span<const unwind::Place> places_;
  const CopiedObjects& copy_;
  objects::Types& types_;
  Awaiters& awaiters_;
};

}  // namespace hotprobe::dotnet::context
