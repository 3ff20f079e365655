#pragma once

#include <string>
#include <vector>

#include "base/child_process.h"
#include "base/fd.h"

namespace hotprobe::kube {

struct Pipe {
  static Result<Pipe> open();
  Fd reader;
  Fd writer;
};

void set_nonblocking(const Fd& fd);

// What a descriptor that does not block has now. At the end of its data it is closed.
std::string read_available(Fd& fd);

// A child with pipes, which do not block, for its three streams. Destroying it kills it.
struct Subprocess {
  // One in a group of its own does not get the Ctrl-C of our terminal.
  static Result<Subprocess> start(const std::vector<std::string>& words, bool own_group);

  Fd input;
  Fd output;
  Fd errors;
  ChildProcess process;
};

struct Finished {
  int status = 0;
  std::string output;
  std::string errors;
};

Result<Finished> run_to_end(const std::vector<std::string>& words, std::string_view input, Deadline deadline);

}  // namespace hotprobe::kube
