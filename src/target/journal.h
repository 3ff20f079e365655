#pragma once

#include <optional>
#include <string>

#include "target/process.h"
#include "target/state_folder.h"

namespace hotprobe::target {

// A note on the host of the files that this run is about to make in a target. It is locked while the run
// lives, so a later run can tell what a killed one left.
class Journal {
 public:
  // Where the host has no writable place, the journal notes nothing and is false.
  explicit Journal(const Process& process);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();
  explicit operator bool() const { return static_cast<bool>(file_); }

  // A name that nobody has used or can guess, noted as lying in that folder of the target.
  Result<std::string> new_file_name(const std::string& folder_path, std::string_view tag,
                                    std::string_view extension);

  std::vector<int> descriptors() const { return {file_.get(), folder_ ? folder_->fd() : -1}; }
  // Keeps the note after this run, as if it had been killed.
  void leave() { file_.reset(); }

  // Those of a paused process stay, since it may be about to load one. Files of a process that is gone are
  // looked for in our own root and in that of `current`.
  static void remove_leftovers(const Process& current);

  // The live run that is working on this process.
  static std::optional<pid_t> find_owner(const Process& process);

 private:
  std::string name_;
  std::optional<StateFolder> folder_;
  Fd file_;
};

}  // namespace hotprobe::target
