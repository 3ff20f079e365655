// Whether a process runs PHP, which, and where its state is.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "php/layout.h"
#include "target/process.h"

namespace hotprobe::php {

// What the program or library says about itself.
struct Build {
  std::string version;  // "8.2.28"; empty if it cannot be told
  uint32_t api = 0;     // 20220829
  bool thread_safe = false;
  bool debug = false;
};

// The addresses of executor_globals, sapi_globals, core_globals and compiler_globals.
struct Globals {
  uint64_t executor = 0;
  uint64_t sapi = 0;
  uint64_t core = 0;
  uint64_t compiler = 0;
  bool operator==(const Globals&) const = default;
};

struct Runtime {
  Build build;
  std::string program;  // the file that holds the interpreter
  std::string sapi;  // "cli", "fpm-fcgi", "apache2handler"; empty while it starts, or if we may not read it
  Globals globals;   // in a thread-safe build, the addresses of their ids
  uint64_t bss_start = 0;
  uint64_t bss_size = 0;
  // It starts its workers as programs, as RoadRunner, Octane and Horizon do. RoadRunner has no interpreter,
  // and so no globals; the rest is that of a worker.
  bool leads_programs = false;

  std::string name() const;  // "PHP 8.2.28 ZTS"
  // Whether such a process forks workers, and whether it then runs no PHP itself.
  bool forks_workers() const;
  bool only_supervises() const;
};

// Going by its name and arguments.
bool is_leader(const target::Process& process);

std::optional<Runtime> detect(const target::Process& process, std::span<const target::Mapping> maps);

// From the interpreter's read-only data.
Build parse_build(std::string_view constants);

// Refuses, by name, a build whose layout we do not know.
Result<const Layout*> layout_of(const Build& build);

// The same, and that we may read the process's memory.
Result<const Layout*> check_readable(const target::Process& process, const Runtime& runtime);

}  // namespace hotprobe::php
