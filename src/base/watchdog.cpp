#include "base/watchdog.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/forked.h"

namespace hotprobe {

Result<std::unique_ptr<Watchdog>> Watchdog::start(const std::function<void(std::string_view)>& action) {
  HP_TRY(auto channel, socket_pair());
  const auto await_our_death = [&] {
    withstand_signals();
    close_all_but({channel.second.get()});
    for (int stream = 0; stream <= STDERR_FILENO; ++stream) open("/dev/null", O_RDWR);
    std::string told;
    for (char byte = 0;;) {
      const ssize_t size = read(channel.second.get(), &byte, 1);
      if (size > 0) told += byte;
      if (size == 0 || (size < 0 && errno != EINTR)) break;
    }
    action(told);
    return 0;
  };
  HP_TRY(ChildProcess child,
         ChildProcess::fork("the process that cleans up after a kill", {SIGKILL, kSecond}, await_our_death));
  return std::make_unique<Watchdog>(std::move(channel.first), std::move(child));
}

void Watchdog::tell(std::string_view text) {
  std::ignore = send_all(channel_.get(), text, Deadline::after(kSecond));
}

}  // namespace hotprobe
