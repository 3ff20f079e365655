#include "target/state_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"

namespace hotprobe::target {

bool is_ours_alone(const Fd& fd) {
  struct stat status{};
  return fd && fstat(fd.get(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & 022) == 0;
}

std::vector<std::string> StateFolder::paths() {
  if (std::string own = environment_variable("HOTPROBE_STATE_DIR"); !own.empty()) return {own};
  std::vector<std::string> paths;
  if (geteuid() == 0) paths.emplace_back("/run/hotprobe");
  for (const char* shared : {"/tmp", "/dev/shm"})
    paths.push_back(fmt::format("{}/hotprobe-{}", shared, geteuid()));
  return paths;
}

StateFolder::StateFolder(std::string path)
    : path_(std::move(path)), folder_(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) {
  if (!is_ours_alone(folder_)) folder_.reset();
}

StateFolder::~StateFolder() {
  if (folder_ && environment_variable("HOTPROBE_STATE_DIR").empty()) rmdir(path_.c_str());
}

Result<StateFolder> StateFolder::create() {
  for (const std::string& path : paths()) {
    mkdir(path.c_str(), 0700);
    if (StateFolder folder(path); folder.folder_ && faccessat(folder.fd(), ".", W_OK, AT_EACCESS) == 0)
      return folder;
  }
  return fail_with_fix(
      fmt::format("the state folder {} cannot be made, or is not one that only this user can write",
                  paths().front()),
      "set HOTPROBE_STATE_DIR to a new folder in a writable place");
}

std::vector<StateFolder> StateFolder::existing() {
  std::vector<StateFolder> folders;
  for (const std::string& path : paths()) {
    if (StateFolder folder(path); folder.folder_) folders.push_back(std::move(folder));
  }
  return folders;
}

}  // namespace hotprobe::target
