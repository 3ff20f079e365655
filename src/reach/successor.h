#pragma once

#include "runtime/subject.h"

namespace hotprobe::reach {

// Finds the process that takes the place of one that has ended: a new one with the same command and user, in
// the same pod, container or folder.
class Successor {
 public:
  explicit Successor(const runtime::Subject& subject);

  // While the old one still runs. Those that are there by then are its siblings.
  void note_alive() { alive_ns_ = unix_ns(); }
  // None until it has started, and is ready for an attach.
  std::optional<pid_t> find(runtime::Drivers drivers) const;

 private:
  bool is_in_same_place(const runtime::Subject& candidate) const;

  std::string command_;
  uid_t uid_;
  target::Container container_;
  std::string folder_;
  int64_t alive_ns_ = unix_ns();
};

}  // namespace hotprobe::reach
