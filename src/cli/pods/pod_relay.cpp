#include "cli/pods/pod_relay.h"

#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/stop_signals.h"
#include "base/text.h"

namespace hotprobe::cli {
namespace {

// Our terminal while a command on a node draws on it.
class BorrowedTerminal {
 public:
  BorrowedTerminal() {
    if (tcgetattr(STDIN_FILENO, &saved_) != 0 || tcgetpgrp(STDIN_FILENO) != getpgrp()) return;
    termios modes = saved_;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    reads_keys_ = tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
  }
  BorrowedTerminal(const BorrowedTerminal&) = delete;
  BorrowedTerminal& operator=(const BorrowedTerminal&) = delete;
  ~BorrowedTerminal() {
    if (reads_keys_) tcsetattr(STDIN_FILENO, TCSANOW, &saved_);
    // A command that was cut off has left its screen up.
    if (on_other_screen_) std::ignore = print_result("\x1b[?7h\x1b[?25h\x1b[?1049l");
  }

  void serve(kube::Remote& remote) {
    constexpr std::string_view kSwitch = "\x1b[?1049";
    if (const size_t at = remote.output.rfind(kSwitch); at != std::string::npos)
      on_other_screen_ = remote.output[at + kSwitch.size()] == 'h';
    std::array<char, 64> keys{};
    const ssize_t size = reads_keys_ ? read(STDIN_FILENO, keys.data(), keys.size()) : 0;
    if (size > 0) remote.send(kube::FrameKind::input, {keys.data(), static_cast<size_t>(size)});
  }

 private:
  termios saved_{};
  bool reads_keys_ = false;
  bool on_other_screen_ = false;
};

std::string window_of(const Terminal& terminal) {
  return terminal.rows == 0 ? "" : fmt::format("{}x{}", terminal.columns, terminal.rows);
}

std::string take_lines(kube::Remote& remote, const Relay& relay) {
  std::string lines;
  std::string_view rest = remote.output;
  while (rest.contains('\n')) lines += relay.rewrite(remote.pod, take_until(rest, '\n'));
  remote.output = std::string(rest);
  return lines;
}

}  // namespace

Result<> Relay::run(const PodRequest& request, std::span<const kube::Pod> pods,
                    kube::RemoteCommand command) const {
  const bool json = std::ranges::count(command.words, "--json") > 0;
  const bool direct = mode == Mode::direct || mode == Mode::screen;
  if (!json && mode != Mode::lines) command.window = window_of(Terminal::of_stdout());
  command.colour = Terminal::of_stdout().colour;
  command.process = request.process;
  kube::Remotes remotes(request.kubectl, request.hosts);
  HP_CHECK(remotes.start(pods, command));

  std::optional<BorrowedTerminal> terminal;
  if (mode == Mode::screen && !command.window.empty()) terminal.emplace();
  Result<> printed;
  for (bool stopping = false; !remotes.finished();) {
    if ((stop_requested() || !printed) && !std::exchange(stopping, true)) remotes.send(kube::FrameKind::stop);
    if (const std::string window = window_of(Terminal::of_stdout());
        !command.window.empty() && std::exchange(command.window, window) != window) {
      remotes.send(kube::FrameKind::window, window);
    }
    remotes.pump();
    for (kube::Remote& remote : remotes) {
      if (terminal) terminal->serve(remote);
      std::string text = direct ? std::exchange(remote.output, {}) : "";
      if (mode == Mode::lines) text = take_lines(remote, *this);
      if (printed && !text.empty()) printed = print(text);
      print_messages(request, remote);
    }
  }
  terminal.reset();
  HP_CHECK(printed);
  for (kube::Remote& remote : remotes) HP_CHECK(finish(remote));
  return {};
}

}  // namespace hotprobe::cli
