// The hidden commands that pod/NAME runs on a node.
#include <unistd.h>

#include "capture/find.h"
#include "cli/pods/pod_targets.h"
#include "cli/targets/drivers.h"
#include "cli/targets/live_target.h"
#include "cli/terminal/messages.h"
#include "cli/terminal/page.h"
#include "kube/hosts.h"
#include "kube/node/hold.h"
#include "kube/node/session.h"
#include "kube/subprocess.h"
#include "profile/file_format.h"

namespace hotprobe::cli {
namespace {

struct SampleArguments {
  std::string target;
  SamplingArguments sampling;
};

Result<> print_chunk(const profile::Recording& chunk) {
  HP_TRY(const std::string bytes, profile::encode_chunk(chunk));
  return print_result(bytes);
}

// Prints a .hotprobe file: the header once it samples, a chunk for each byte of input, and the rest when it
// is stopped. The client thus cuts all replicas at the same moments.
Result<> sample(const SampleArguments& arguments) {
  HP_TRY(const runtime::Options options, arguments.sampling.options());
  catch_stop_signals();
  HP_TRY(const runtime::Subject subject, capture::find_subject(all_drivers(), arguments.target));
  HP_TRY(const auto capture, capture::Capture::start(subject, options));
  Fd input(STDIN_FILENO);
  kube::set_nonblocking(input);
  Result<> printed = print_result(profile::encode_file_header());
  while (printed && input && !stop_requested() &&
         capture->run_until(Deadline::after(50 * kMillisecond), stop_requested)) {
    for (const std::string& note : capture->take_new_notes()) print_warning(note);
    if (!kube::read_available(input).empty()) printed = print_chunk(capture->cut());
  }
  const profile::Recording last = capture->stop();
  HP_CHECK(printed);
  HP_CHECK(print_chunk(last));
  HP_CHECK(print_result(profile::encode_file_end()));
  if (last.cleanup != profile::Cleanup::unconfirmed) return {};
  return fail("could not confirm that the process is as it was: {}", last.why_unconfirmed());
}

Command& add_hidden(CommandLine& command_line, const std::string& name, const std::string& summary) {
  Command& command = command_line.add(name, summary);
  command.hide();
  return command;
}

void add_sample_command(CommandLine& command_line) {
  Command& command = add_hidden(command_line, "kube-sample", "Sample a process for record or top elsewhere");
  const auto arguments = std::make_shared<SampleArguments>();
  command.argument("TARGET", arguments->target, "A PID");
  arguments->sampling.add_events_to(command);
  arguments->sampling.add_to(command);
  command.run([arguments] { return sample(*arguments); });
}

void add_session_command(CommandLine& command_line) {
  Command& command =
      add_hidden(command_line, "kube-session", "Run a command for a client behind kubectl exec");
  const auto options = std::make_shared<kube::node::SessionOptions>();
  command.option("--protocol", "N", options->protocol, 1, INT32_MAX, "The client's");
  command.option("--candidate", "NAME=ID", options->candidates, "A container that may be meant");
  command.option("--process", "PID|TEXT", options->process, "Which process in it");
  command.option("--file", "EXTENSION", options->file, "Have it write such a file, and send that");
  command.option("--window", "COLUMNSxROWS", options->window, "Give it a terminal");
  command.flag("--no-colour", options->no_colour, "Set NO_COLOR");
  command.trailing_command(options->command);
  command.run([options] { return kube::node::run_session(all_drivers(), *options); });
}

void add_hold_command(CommandLine& command_line) {
  Command& command = add_hidden(command_line, "kube-hold", "Keep a short-lived pod for its sessions");
  const auto sessions = std::make_shared<int>(1);
  command.option("--sessions", "N", *sessions, 1, kube::kMostPods, "End after this many");
  command.run([sessions] { return kube::node::hold(*sessions, kube::kLongestIdleNs); });
}

}  // namespace

void add_node_commands(CommandLine& command_line) {
  add_sample_command(command_line);
  add_session_command(command_line);
  add_hold_command(command_line);
}

}  // namespace hotprobe::cli
