// Which method an address of code belongs to, read from the runtime's memory.
#pragma once

#include "dotnet/code/code_map.h"
#include "dotnet/objects/clr.h"

namespace hotprobe::dotnet::objects {

// The runtime and the process must outlive it.
class CodeFinder {
 public:
  CodeFinder(Clr& clr, const target::Process& process) : clr_(clr), process_(process) {}

  // Nothing for a stub, and for what is no managed code. Code that can be freed has an unload_ns in the near
  // future, after which it is to be looked up again.
  std::optional<Code> code_at(uint64_t address);
  // For one who knows that code is mapped there, however lately.
  void expect_code_at(uint64_t address);
  // From a MethodDesc. It has no place yet.
  std::optional<Code> method_at(uint64_t address);
  std::shared_ptr<const ManagedModule> file_of(const Module& module);

 private:
  struct PrecompiledImage {
    uint64_t base = 0;
    uint64_t functions = 0;
    uint32_t function_count = 0;
    uint64_t method_table = 0;
    std::unordered_map<uint64_t, uint64_t> methods;  // by entry point
  };

  std::optional<Code> compiled_code_at(uint64_t address, uint64_t lowest);
  std::optional<Code> compiled_code_from(uint64_t start, uint64_t header);
  std::optional<Code> precompiled_code_at(uint64_t address);
  PrecompiledImage* image_at(uint64_t address);
  void list_images();
  void read_methods(PrecompiledImage& image);
  const target::Mapping* mapping_at(uint64_t address);

  Clr& clr_;
  const target::Process& process_;
  std::map<uint64_t, PrecompiledImage> images_;  // by the end of their code
  Deadline next_listing_ = Deadline::after(0);
  std::vector<target::Mapping> maps_;
  Deadline next_maps_ = Deadline::after(0);
};

}  // namespace hotprobe::dotnet::objects
