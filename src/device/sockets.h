// Stream sockets. All are non-blocking, and closed on exec.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>

#include "base/fd.h"
#include "device/address.h"

namespace hotprobe::device {

// How often a waiting thread looks whether it should stop.
constexpr int64_t kTickNs = 100 * kMillisecond;

struct TcpListener {
  Fd socket;
  TcpAddress address;  // with the port that it got
  bool loopback = true;
};

Result<TcpListener> listen_tcp(const TcpAddress& address);
Result<Fd> connect_tcp(const TcpAddress& address, Deadline deadline);
Result<Fd> connect_unix(const std::string& path);
Result<> check_socket_path(const std::string& path);

// Only our user can connect. It replaces a socket that nobody listens on, and removes its file at the end.
class UnixListener {
 public:
  static Result<UnixListener> create(const std::string& path);
  UnixListener(UnixListener&&) = default;
  UnixListener& operator=(UnixListener&&) = delete;
  ~UnixListener();

  int socket() const { return socket_.get(); }
  const std::string& path() const { return path_; }

 private:
  UnixListener(Fd socket, std::string path, ino_t inode)
      : socket_(std::move(socket)), path_(std::move(path)), inode_(inode) {}
  Fd socket_;
  std::string path_;
  ino_t inode_;
};

// False if nobody is waiting.
Fd accept_from(int listener);

// Does not wait, and takes no byte out of the socket.
bool has_closed(int socket);

// Appends what has arrived, up to `most` bytes. False once the peer has closed.
bool receive_some(int socket, std::string& bytes, size_t most);

}  // namespace hotprobe::device
