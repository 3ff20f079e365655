// Who awaits a task: the async methods that will go on when it is done.
#pragma once

#include "dotnet/objects/code_finder.h"
#include "dotnet/pdb/portable_pdb.h"

namespace hotprobe::dotnet::context {

using objects::Object;

// A box is where the state machine of an async method lives, once that has had to wait.
struct BoxLayout {
  objects::Field field;
  objects::TypeRef machine;
};
std::optional<BoxLayout> layout_of_box(objects::Types& types, const objects::Type& type);

// The first words of the struct by which a source of ValueTasks keeps its awaiter.
constexpr uint32_t kWordsOfSource = 3;

struct Chain {
  std::vector<profile::FrameRef> frames;  // the innermost first
  std::vector<uint64_t> tasks;            // and boxes: all that it goes through
  uint64_t request = 0;                   // the HttpProtocol that it ends in, if it does
};

// All that it is given must outlive it.
class Awaiters {
 public:
  Awaiters(objects::Clr& clr, objects::CodeFinder& code, pdb::FindPdb find_pdb,
           profile::RecordingBuilder& builder)
      : clr_(clr), code_(code), find_pdb_(std::move(find_pdb)), builder_(builder) {}

  // False unless it is a box.
  Object state_machine_of(const Object& object);
  // What is told when it is done. That is not always a task.
  Object next_after(const Object& object);

  // Each adds to the chain: `waiting` and all after it; a list of the runtime's continuations.
  void climb(Object waiting, Chain& chain);
  void add_continuations(Object continuation, Chain& chain);

 private:
  Object awaiter_of_source(const Object& holder, std::string_view field);
  profile::FrameRef frame_of_machine(const Object& machine);
  profile::FrameRef frame_of_continuation(const Object& continuation);
  void forget_if_full();

  objects::Clr& clr_;
  objects::CodeFinder& code_;
  pdb::FindPdb find_pdb_;
  profile::RecordingBuilder& builder_;
  std::map<objects::TypeRef, std::optional<BoxLayout>> boxes_;
  std::map<std::pair<objects::TypeRef, int32_t>, profile::FrameRef> machine_frames_;  // by state
  std::unordered_map<uint64_t, profile::FrameRef> resumptions_;
};

}  // namespace hotprobe::dotnet::context
