#include "base/messages.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <tuple>

#include "base/environment.h"
#include "base/fd.h"
#include "base/text.h"

namespace hotprobe {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";
std::atomic<bool> progress_shown = false;  // the router prints from its threads

std::mutex sink_mutex;
std::function<void(MessageKind, std::string_view)> message_sink;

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

void print_message(MessageKind kind, std::string_view text) {
  const std::lock_guard lock(sink_mutex);
  if (message_sink) return message_sink(kind, text);
  print_line(kind == MessageKind::notice    ? ""
             : kind == MessageKind::warning ? "hotprobe: warning: "
                                            : "hotprobe: ",
             text);
}

void redirect_messages(std::function<void(MessageKind, std::string_view)> sink) {
  const std::lock_guard lock(sink_mutex);
  message_sink = std::move(sink);
}

void print_error(const Error& error) {
  print_message(MessageKind::error,
                error.fix.empty() ? error.message : error.message + ". Fix: " + error.fix);
}

void print_warning(std::string_view text) {
  print_message(MessageKind::warning, text);
}
void print_notice(std::string_view text) {
  print_message(MessageKind::notice, text);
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

}  // namespace hotprobe
