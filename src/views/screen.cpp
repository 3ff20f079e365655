#include "views/screen.h"

#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <tuple>

#include "base/fd.h"

namespace hotprobe::views {
namespace {

// The alternate screen, without a cursor and without wrapping; and back.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr size_t kMaxHeldMessages = 1000;

// SIGINT, SIGTERM and SIGHUP end the command in order, and so run the destructor.
constexpr std::array kFatalSignals{SIGQUIT, SIGABRT, SIGSEGV, SIGBUS, SIGILL,
                                   SIGFPE,  SIGUSR1, SIGUSR2, SIGXCPU};

std::optional<termios> saved_modes;
std::array<struct sigaction, kFatalSignals.size()> saved_actions;

void restore_terminal() {
  if (saved_modes) tcsetattr(STDIN_FILENO, TCSANOW, &*saved_modes);
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, kLeave.data(), kLeave.size());
}

void restore_and_die(int signal) {
  restore_terminal();
  std::raise(signal);
}

}  // namespace

Screen::Screen() {
  if (termios modes{}; tcgetattr(STDIN_FILENO, &modes) == 0 && tcgetpgrp(STDIN_FILENO) == getpgrp()) {
    saved_modes = modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_cc[VMIN] = modes.c_cc[VTIME] = 0;
    // Ctrl-Z would leave the terminal in this state, and the capture without a reader.
    modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    reads_keys_ = tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
  }
  struct sigaction action{};
  action.sa_handler = restore_and_die;
  action.sa_flags = SA_RESETHAND;
  for (size_t i = 0; i < kFatalSignals.size(); ++i) sigaction(kFatalSignals[i], &action, &saved_actions[i]);
  std::ignore = print_result(kEnter);
  redirect_messages([this](MessageKind kind, std::string_view text) {
    if (held_.size() == kMaxHeldMessages) held_.pop_front();
    held_.emplace_back(kind, text);
  });
}

Screen::~Screen() {
  restore_terminal();
  saved_modes.reset();
  for (size_t i = 0; i < kFatalSignals.size(); ++i) sigaction(kFatalSignals[i], &saved_actions[i], nullptr);
  redirect_messages({});
  for (const auto& [kind, text] : held_) print_message(kind, text);
}

std::string Screen::take_keys() const {
  std::array<char, 64> typed{};
  const ssize_t size = reads_keys_ ? read(STDIN_FILENO, typed.data(), typed.size()) : 0;
  const std::string_view keys(typed.data(), size > 0 ? size : 0);
  // The letters inside the sequence of an arrow or function key are not keys.
  return std::string(keys.substr(0, keys.find('\x1b')));
}

Result<> Screen::draw(const Page& page, const Terminal& terminal) {
  std::string text;
  for (size_t row = 0; row < terminal.rows; ++row) {
    text += fmt::format("\x1b[{}H\x1b[K", row + 1);
    if (row < page.lines().size()) text += page.lines()[row];
  }
  return print_result(text);
}

}  // namespace hotprobe::views
