// What the router and the devices add to the sockets of base.
#pragma once

#include <string>

#include "base/socket.h"
#include "base/unix_socket.h"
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

// Does not wait, and takes no byte out of the socket.
bool has_closed(int socket);

// Appends what has arrived, up to `most` bytes. False once the peer has closed.
bool receive_some(int socket, std::string& bytes, size_t most);

}  // namespace hotprobe::device
