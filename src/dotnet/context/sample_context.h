// What a sample's thread works for: its request, the methods that await it, its query, and who holds its
// lock.
#pragma once

#include "dotnet/context/lock_holders.h"
#include "dotnet/context/requests.h"
#include "dotnet/context/runtime_names.h"
#include "dotnet/context/work_finder.h"
#include "profile/dimensions.h"

namespace hotprobe::dotnet::context {

// For both engines. The process and the builder must outlive it.
class SampleContext {
 public:
  // Where the runtime cannot be read, it says why in a note, and only folds the plumbing. For `memory`, see
  // Clr::open.
  SampleContext(const target::Process& process, const runtime::Runtime& runtime, pdb::FindPdb find_pdb,
                profile::RecordingBuilder& builder, Fd memory = {});
  ~SampleContext();

  // Null where the runtime cannot be read.
  objects::CodeFinder* code_finder();
  // Call it at each poll. Null unless the plan has changed.
  const wire::CopyPlan* take_new_plan();
  // Call it as soon as a copy comes, so that the next ones have all that is needed.
  void learn_from(std::string_view copy);
  // For an engine that has no probe to do it.
  std::string copy_from_outside(uint64_t sp, std::string_view stack);

  void name_runtime(unwind::Walk& walk, ThreadKey thread, std::optional<bool> in_pause);

  struct Described {
    Frames frames;
    profile::Tags tags;
  };
  // `places` are those of the first frames. Without a copy, only the plumbing is folded.
  Described describe(const Frames& frames, std::span<const unwind::Place> places, std::string_view copy = {});
  // Tells `wall`, also of the threads that wait for this one.
  void observe_wall(sampling::WallStacks& wall, const Sighting& sighting, profile::ThreadState state,
                    Described described, std::string_view copy);
  // For a thread that runs, and whose stack was not copied.
  void stops_waiting(ThreadKey thread);
  // For an engine without a probe: the holders of the locks that have just become watched, to be sampled
  // again.
  std::vector<uint32_t> take_first_holders();

 private:
  struct Readers;

  void learn_from_stack(std::span<const unwind::Place> places, const Entry& entry);
  profile::Tags admit(profile::Tags tags);

  const target::Process& process_;
  profile::RecordingBuilder& builder_;
  Plumbing plumbing_;
  std::unique_ptr<Readers> readers_;
  profile::Dimensions dimensions_;
  std::map<ThreadKey, profile::Tags> waiters_;  // each with its tags but for the holder
  bool has_given_plan_ = false;
  uint32_t locks_version_ = 0;
  Deadline next_sweep_ = Deadline::after(kSecond);
};

}  // namespace hotprobe::dotnet::context
