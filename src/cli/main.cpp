#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <typeinfo>

#include "base/messages.h"
#include "cli/commands/commands.h"
#include "reach/drivers.h"
#ifndef HOTPROBE_PORTABLE
#include "agent/examiners.h"
#include "agent/worker.h"
#include "files/runtime_tables.h"
#endif

namespace hotprobe::cli {
namespace {

Result<> run(std::vector<std::string> arguments) {
  CommandLine command_line;
#ifdef HOTPROBE_PORTABLE
  for (const auto add : {add_route_command, add_collect_command, add_counters_command, add_heap_command,
                         add_report_command, add_convert_command}) {
    add(command_line);
  }
#else
  const runtime::Drivers drivers = reach::all_drivers();
  // Before the commands are described, which would take 400 KB in each of the agent's children.
  if (arguments == std::vector<std::string>{"agent", "worker"})
    return agent::run_worker(drivers, files::frame_rules());
  if (arguments == std::vector<std::string>{"agent", "examiner"}) return agent::run_examiner(drivers);
  add_ps_command(command_line, drivers);
  add_why_command(command_line, drivers);
  add_watch_command(command_line, drivers);
  add_doctor_command(command_line, drivers);
  add_record_command(command_line, drivers);
  add_top_command(command_line, drivers);
  add_dump_command(command_line, drivers);
  add_trace_command(command_line, drivers);
  add_extension_command(command_line);
  add_heap_command(command_line);
  add_counters_command(command_line);
  add_collect_command(command_line);
  add_report_command(command_line);
  add_convert_command(command_line);
  add_diff_command(command_line);
  add_upload_command(command_line);
  add_server_command(command_line);
  add_route_command(command_line);
  add_agent_command(command_line, drivers);
  add_completion_commands(command_line);
  add_manual_command(command_line);

  add_node_commands(command_line, drivers);
#endif

  respell_route_flags(arguments);
  HP_CHECK(command_line.run(std::move(arguments)));
  if (std::fflush(stdout) != 0 && errno != EPIPE) return fail_errno("cannot write the result");
  return {};
}

void print_exception() {
  try {
    throw;
  } catch (const std::exception& exception) {
    const bool is_plain = typeid(exception) == typeid(std::bad_alloc);
    std::fprintf(stderr, "hotprobe: %s\n",
                 is_plain ? "out of memory; this needs more than the machine has, or than ulimit allows"
                          : exception.what());
  }
}

}  // namespace
}  // namespace hotprobe::cli

int main(int argc, char** argv) {
  using namespace hotprobe;
  // A closed pipe or a file size limit must become an error, so that a capture still cleans up.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Any thread can run out of memory.
  std::set_terminate([] {
    if (!std::current_exception()) std::abort();
    cli::print_exception();
    std::_Exit(1);
  });
  try {
    const Result<> result = cli::run({argv + 1, argv + argc});
    if (result) return 0;
    if (result.error().error_number == EPIPE) return 1;
    print_error(result.error());
    return result.error().kind == ErrorKind::usage ? 2 : 1;
  } catch (const std::exception&) {
    cli::print_exception();
    return 1;
  }
}
