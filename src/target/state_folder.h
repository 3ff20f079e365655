// Where hotprobe keeps its journals, the sockets of its sessions and the agent's status: $HOTPROBE_STATE_DIR,
// else /run/hotprobe for root and a private temporary folder for other users.
#pragma once

#include <vector>

#include "base/fd.h"

namespace hotprobe::target {

// What lies there makes us delete files, so only we may be able to write it.
bool is_ours_alone(const Fd& fd);

// Unless the user has named it, it is removed with this object if it is empty.
class StateFolder {
 public:
  // The best place first.
  static std::vector<std::string> paths();
  // In the first of those that can be written.
  static Result<StateFolder> create();
  static std::vector<StateFolder> existing();

  StateFolder(StateFolder&&) = default;
  StateFolder& operator=(StateFolder&&) = delete;
  ~StateFolder();

  int fd() const { return folder_.get(); }
  const std::string& path() const { return path_; }

 private:
  explicit StateFolder(std::string path);

  std::string path_;
  Fd folder_;
};

}  // namespace hotprobe::target
