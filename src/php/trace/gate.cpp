#include "php/trace/gate.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

#include "base/file.h"
#include "target/procfs.h"
#include "wire/php_trace.h"

namespace hotprobe::php::trace {
namespace {

bool is_descendant(pid_t pid) {
  constexpr int kMaxGenerations = 64;
  for (int generation = 0; generation < kMaxGenerations; ++generation) {
    const auto stat = target::parse_stat(read_file(fmt::format("/proc/{}/stat", pid), 4096).value_or(""));
    if (!stat) return false;
    pid = static_cast<pid_t>(stat->parent);
    if (pid == getpid()) return true;
  }
  return false;
}

}  // namespace

Result<Gate> Gate::open() {
  // An abstract socket leaves no file, and the command can reach it also after it has changed its user.
  const std::string name = "hotprobe-" + random_hex(16);
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  Fd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener || bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0 || setenv(wire::php::kGateVariable, name.c_str(), 1) != 0) {
    return fail_errno("cannot open a socket for the PHP extension");
  }
  return Gate(std::move(listener));
}

std::optional<Gate::Visitor> Gate::next_visitor() {
  Fd connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!connection || getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      !is_descendant(peer.pid)) {
    return std::nullopt;
  }
  return Visitor{peer.pid, std::move(connection)};
}

}  // namespace hotprobe::php::trace
