#include "base/heir.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/forked.h"

namespace hotprobe {

Result<std::unique_ptr<Heir>> Heir::appoint(const std::function<void(std::string_view)>& deed) {
  HP_TRY(auto channel, socket_pair());
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start the process that cleans up after a kill");
  if (child > 0) return std::make_unique<Heir>(std::move(channel.first), child);

  withstand_signals();
  close_all_but({channel.second.get()});
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) open("/dev/null", O_RDWR);
  std::string told;
  for (char byte = 0;;) {
    const ssize_t size = read(channel.second.get(), &byte, 1);
    if (size > 0) told += byte;
    if (size == 0 || (size < 0 && errno != EINTR)) break;
  }
  deed(told);
  _exit(0);
}

Heir::~Heir() {
  kill(child_, SIGKILL);
  reap_helper(child_, kSecond);
}

void Heir::tell(std::string_view text) {
  std::ignore = send_all(channel_.get(), text, Deadline::after(kSecond));
}

}  // namespace hotprobe
