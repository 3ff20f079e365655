// The CoreCLR of another process, read while it runs. Nothing is asked of it, and nothing is written.
#pragma once

#include "dotnet/objects/object.h"
#include "dotnet/runtime/detect.h"

namespace hotprobe::dotnet::objects {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;
  bool contains(uint64_t address) const { return address - start < end - start; }
};

struct ManagedThread {
  uint64_t address = 0;  // of the runtime's own record
  uint32_t id = 0;
  uint32_t os_id = 0;  // in the target's PID namespace
};

class Clr {
 public:
  // Where the runtime's own library is, and the addresses of its variables.
  struct Image {
    AddressRange code;
    std::vector<AddressRange> data;
    std::string name;
    std::map<std::string, uint64_t, std::less<>> variables;
  };

  // Fails with the reason if its memory cannot be read, or is not laid out as we know it. `memory` is a
  // descriptor of /proc/PID/mem, for those who may not open that themselves.
  static Result<std::unique_ptr<Clr>> open(const target::Process& process, const runtime::Runtime& runtime,
                                           Fd memory = {});
  Clr(std::unique_ptr<Memory> memory, const Layout& layout, Image image);

  // Whether some facts that hold in every process can be found.
  Result<> check();

  const Memory& memory() const { return *memory_; }
  const Layout& layout() const { return layout_; }
  const Image& image() const { return image_; }
  Types& types() { return types_; }
  Object object_at(uint64_t address) { return {*memory_, types_, address}; }

  // The address of a variable, and its value; 0 if this runtime has none of that name.
  uint64_t address_of(std::string_view variable) const;
  uint64_t value_of(std::string_view variable) const { return memory_->value(address_of(variable)); }
  // All objects but the frozen ones lie in it.
  AddressRange heap() const { return {value_of("GCLowestAddress"), value_of("GCHighestAddress")}; }

  // Where a call of this address ends up, past any stubs that only jump.
  uint64_t behind_stubs(uint64_t address) const;

  struct ListedModule {
    uint64_t address = 0;
    std::string name;
  };
  std::vector<ListedModule> modules() const;
  uint32_t count_assemblies() const {
    return memory_->value<uint32_t>(value_of("AppDomain") + layout_.assembly_list);
  }
  std::vector<ManagedThread> threads() const;
  // Its System.Threading.Thread, if it has one.
  uint64_t object_of(const ManagedThread& thread) const;

 private:
  std::unique_ptr<Memory> memory_;
  Layout layout_;
  Image image_;
  Types types_;
};

}  // namespace hotprobe::dotnet::objects
