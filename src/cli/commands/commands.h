// Each command has its own file, named after it.
#pragma once

#include "cli/usage/command_line.h"
#include "runtime/driver.h"

namespace hotprobe::cli {

void add_agent_command(CommandLine& command_line, runtime::Drivers drivers);
void add_ps_command(CommandLine& command_line, runtime::Drivers drivers);
void add_why_command(CommandLine& command_line, runtime::Drivers drivers);
void add_watch_command(CommandLine& command_line, runtime::Drivers drivers);
void add_doctor_command(CommandLine& command_line, runtime::Drivers drivers);
void add_record_command(CommandLine& command_line, runtime::Drivers drivers);
void add_trace_command(CommandLine& command_line, runtime::Drivers drivers);
void add_extension_command(CommandLine& command_line);
void add_top_command(CommandLine& command_line, runtime::Drivers drivers);
void add_dump_command(CommandLine& command_line, runtime::Drivers drivers);
void add_counters_command(CommandLine& command_line);
void add_collect_command(CommandLine& command_line);
void add_report_command(CommandLine& command_line);
void add_convert_command(CommandLine& command_line);
void add_diff_command(CommandLine& command_line);
void add_heap_command(CommandLine& command_line);
void add_upload_command(CommandLine& command_line);
void add_server_command(CommandLine& command_line);
void add_completion_commands(CommandLine& command_line);
void add_manual_command(CommandLine& command_line);
// The hidden ones that a command for pods runs on their nodes.
void add_node_commands(CommandLine& command_line, runtime::Drivers drivers);
void add_route_command(CommandLine& command_line);

// `route` has flags such as -tcps, which the parser would take for four. This gives them their long names.
void respell_route_flags(std::vector<std::string>& arguments);

}  // namespace hotprobe::cli
