#pragma once

#include <sys/un.h>

#include <string>

#include "target/process.h"

namespace hotprobe::target {

constexpr size_t kMaxSocketPath = sizeof(sockaddr_un::sun_path) - 1;

// Connects to the stream socket `name` in one of the target's folders, and makes sure that the target itself
// serves it (else EPROTO). The connecting is done by the attacher: a short-lived child that enters the
// target's namespaces and takes its user, as far as that is permitted.
Result<Fd> connect_as(const Process& process, const Fd& folder, const std::string& name, Deadline deadline);

bool peer_is(const Fd& socket, const Process& process);

// `path` must fit kMaxSocketPath.
sockaddr_un socket_address(std::string_view path);

// One message with one descriptor attached. It makes only system calls, and never waits.
bool send_with_descriptor(int socket, std::string_view message, int descriptor);
// Takes one message, and returns the descriptor that came with it, if any. It never waits.
Fd receive_descriptor(int socket);

}  // namespace hotprobe::target
