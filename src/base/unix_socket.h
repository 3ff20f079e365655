// Unix stream sockets at paths that we or the user name.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>

#include "base/fd.h"

namespace hotprobe {

Result<> check_socket_path(const std::string& path);

// It waits only while the listener's queue is full.
Result<Fd> connect_unix(const std::string& path, Deadline deadline = Deadline::after(0));

// Fails unless the path is free, or was a socket that nobody listens on.
Result<> remove_stale_socket(const std::string& path);

// It replaces a socket that nobody listens on, and no other file. Its own file goes with it.
class UnixListener {
 public:
  enum class Access : uint8_t { kOwner, kByUmask };

  // Fails with EADDRINUSE if another program listens there.
  static Result<UnixListener> create(const std::string& path, Access access = Access::kOwner);
  UnixListener(UnixListener&&) = default;
  UnixListener& operator=(UnixListener&&) = delete;
  ~UnixListener();

  int socket() const { return socket_.get(); }
  const std::string& path() const { return path_; }
  // For when another process goes on listening.
  void keep_file() { socket_.reset(); }

 private:
  UnixListener(Fd socket, std::string path, ino_t inode)
      : socket_(std::move(socket)), path_(std::move(path)), inode_(inode) {}
  Fd socket_;
  std::string path_;
  ino_t inode_;  // a successor may have taken the path
};

}  // namespace hotprobe
