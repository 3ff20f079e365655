#include "session/listener.h"

#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/socket.h"

namespace hotprobe::session {
namespace {

constexpr std::string_view kSuffix = ".session";
// A caller sends its request at once. Sampling waits meanwhile.
constexpr int64_t kRequestNs = 200 * kMillisecond;
constexpr int64_t kFolderLockNs = kSecond;

// The folder's own path may be too long for a socket.
std::string socket_path(const target::StateFolder& folder, std::string_view name) {
  return fmt::format("/proc/self/fd/{}/{}", folder.fd(), name);
}

std::string socket_name(const target::Process& process) {
  return fmt::format("{}-{}{}", process.pid(), process.start_ticks(), kSuffix);
}

std::optional<pid_t> peer_of_our_user(const Fd& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  const bool known = getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  return known && peer.uid == geteuid() ? std::optional(peer.pid) : std::nullopt;
}

void remove_sockets_of_killed_sessions(const target::StateFolder& folder) {
  for (const std::string& name : list_folder_at(folder.fd(), ".").value_or(std::vector<std::string>())) {
    if (name.ends_with(kSuffix)) std::ignore = remove_stale_socket(socket_path(folder, name));
  }
}

}  // namespace

Proof proof_of_access(const runtime::Subject& subject) {
  const auto end_of = [&](std::string_view path) {
    const auto mapping = std::ranges::find(subject.maps, path, &target::Mapping::path);
    return mapping != subject.maps.end() ? mapping->end : 0;
  };
  return {end_of("[stack]"), end_of("[vdso]")};
}

std::optional<Call> call_session(const target::Process& process) {
  for (const target::StateFolder& folder : target::StateFolder::existing()) {
    auto socket = connect_unix(socket_path(folder, socket_name(process)));
    if (const auto host = socket ? peer_of_our_user(*socket) : std::nullopt)
      return Call{open_channel(std::move(*socket)), *host};
  }
  return std::nullopt;
}

Result<Listener> Listener::open(const runtime::Subject& subject) {
  HP_TRY(target::StateFolder folder, target::StateFolder::create());
  // A socket that is bound and does not listen yet would pass for that of a killed session.
  for (const Deadline end = Deadline::after(kFolderLockNs); flock(folder.fd(), LOCK_EX | LOCK_NB) != 0;) {
    if (end.passed()) return fail("the state folder is locked");
    sleep_ns(kMillisecond);
  }
  remove_sockets_of_killed_sessions(folder);
  HP_TRY(UnixListener socket, UnixListener::create(socket_path(folder, socket_name(subject.process))));
  flock(folder.fd(), LOCK_UN);
  return Listener(std::move(folder), std::move(socket), proof_of_access(subject));
}

std::optional<Guest> Listener::admit(const profile::Source& source) {
  Fd socket = accept_from(fd());
  if (!socket || !peer_of_our_user(socket)) return std::nullopt;
  framing::Channel channel = open_channel(std::move(socket));
  const auto frame = channel.await(Deadline::after(kRequestNs));
  if (!frame) return std::nullopt;

  const auto request = Kind{frame->kind} == Kind::request ? decode_request(frame->bytes) : std::nullopt;
  Result<> allowed = fail_with_fix("the process is already being profiled by another version of hotprobe",
                                   "wait until that one ends, or stop it", ErrorKind::busy);
  if (request && request->proof != proof_)
    allowed = fail_with_fix("its session is only for those who may read the process", "", ErrorKind::denied);
  if (request && request->proof == proof_) allowed = source.check_rates(request->rates);
  if (allowed) return Guest{std::move(channel), request->rates};
  channel.queue(Kind::refusal, encode_refusal(allowed.error()));
  std::ignore = channel.flush();
  return std::nullopt;
}

}  // namespace hotprobe::session
