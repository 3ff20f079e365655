// Taking on a target's namespaces and user.
#pragma once

#include <span>
#include <vector>

#include "target/process.h"

namespace hotprobe::target {

// Prepared before fork() and used by the child, whose functions here only make system calls.
class Identity {
 public:
  enum class Pids { stay, enter };  // a process in the target's PID namespace can be seen and traced from it
  static Result<Identity> of(const Process& process, Pids pids);

  enum class Outcome {
    failed,   // half way: the child must exit
    outside,  // entering is not permitted, or there is nothing to enter
    entered,
  };

  // Enters the namespaces and root folder if that is permitted, takes the uid and gid if that is permitted,
  // and drops every capability. Keeps ours, as the only way in, if it cannot do the second.
  Outcome assume() const;

 private:
  Identity() = default;
  bool take_user(uid_t uid, gid_t gid) const;

  std::vector<Fd> namespaces_;
  Fd user_namespace_;
  Fd root_;
  Credentials credentials_;
  uid_t inner_uid_ = 0;
  gid_t inner_gid_ = 0;
  bool may_set_user_ = false;
};

// For a forked child. `kept` must be in ascending order.
void close_all_but(std::span<const int> kept);

// While it lives, this thread's file operations have the target's uid and gid, and none of root's rights
// over files. Without the right to do that it changes nothing.
class FileUser {
 public:
  explicit FileUser(const Credentials& credentials);
  FileUser(const FileUser&) = delete;
  FileUser& operator=(const FileUser&) = delete;
  ~FileUser();

  // Whether new files belong to the target.
  bool active() const { return active_; }

 private:
  uid_t previous_uid_;
  gid_t previous_gid_;
  bool active_;
};

// Maps an id through the text of /proc/PID/uid_map.
std::optional<uint32_t> id_inside(std::string_view map, uint32_t outside);

}  // namespace hotprobe::target
