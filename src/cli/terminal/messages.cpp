#include "cli/terminal/messages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <tuple>

#include "base/environment.h"
#include "base/fd.h"
#include "base/text.h"

namespace hotprobe::cli {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
std::atomic<bool> progress_shown = false;  // the router prints from its threads

// A closed stderr, as after SIGHUP, must not keep us from cleaning up and saving.
void emit(std::string_view text) {
  std::ignore = write_all(STDERR_FILENO, text);
}

void print_line(std::string_view prefix, std::string_view text) {
  clear_progress();
  std::string line(prefix);
  const char* separator = "";
  // Our own messages may list things on further lines; the indent keeps foreign text from posing as one.
  for (const std::string_view part : split(text, '\n'))
    line += std::exchange(separator, "\n  ") + printable(part);
  emit(line + '\n');
}

}  // namespace

void print_error(const Error& error) {
  print_line("hotprobe: ", error.fix.empty() ? error.message : error.message + ". Fix: " + error.fix);
}

void print_warning(std::string_view text) {
  print_line("hotprobe: warning: ", text);
}
void print_notice(std::string_view text) {
  print_line("", text);
}

void show_progress(std::string_view text) {
  if (isatty(STDERR_FILENO) == 0 || environment_variable("TERM") == "dumb") return;
  std::string line = printable(text);
  // A line that wraps could not be taken back.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1) {
    line = valid_utf8(line.substr(0, size.ws_col - 1));
  }
  emit(std::string(kClearLine) + line);
  progress_shown = true;
}

void clear_progress() {
  if (progress_shown.exchange(false)) emit(kClearLine);
}

}  // namespace hotprobe::cli
