// A command that we started, when it runs PHP. PHP is read from outside, so one capture can follow all its
// runs.
#pragma once

#include "capture/subject.h"

namespace hotprobe::capture {

bool is_own_command(const target::Process& process);

// Takes the first runtime that our command started. For PHP, returns the command in its place.
Subject with_later_runs(Subject first, pid_t command_pid);

// By the program's name or its #! line.
bool names_php(const std::string& program);

}  // namespace hotprobe::capture
