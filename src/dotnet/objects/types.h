// The runtime's modules, types and fields, with the names that their metadata gives them.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "dotnet/objects/layout.h"
#include "dotnet/objects/memory.h"
#include "dotnet/pdb/metadata.h"

namespace hotprobe::dotnet::objects {

struct Module {
  uint64_t address = 0;
  std::string name;
  uint64_t metadata_address = 0;
  std::optional<pdb::Metadata> metadata;  // none if it was emitted at run time
};
using ModuleRef = std::shared_ptr<const Module>;

struct Field {
  uint32_t offset = 0;  // from the start of an object
  bool is_reference = false;
};

struct Type {
  uint64_t address = 0;
  std::string name;  // "Shop.Cache`1+Entry"; empty for an array, and where there is no metadata
  std::shared_ptr<const Type> parent;
  ModuleRef module;
  uint32_t row = 0;
  uint32_t bytes = 0;       // of an object without its items
  uint32_t item_bytes = 0;  // of an array or a string
  bool is_collectible = false;
  uint64_t field_list = 0;
  mutable std::optional<std::map<std::string, Field, std::less<>>> fields;  // see Types::fields_of

  // It has that name, or derives from a type that has.
  bool is(std::string_view wanted) const;
};
using TypeRef = std::shared_ptr<const Type>;

// The memory must outlive it, and all that it gives.
class Types {
 public:
  Types(const Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  // Each is null if there is no such thing at that address.
  TypeRef type_at(uint64_t address) { return find_type(address, 0); }
  ModuleRef module_at(uint64_t address, bool is_collectible = false);

  // Those that it declares itself, without the static ones.
  const std::map<std::string, Field, std::less<>>& fields_of(const Type& type);
  // Its own, or that of a type that it derives from.
  std::optional<Field> field(const Type& type, std::string_view name);
  TypeRef last_type_argument(const Type& type);
  // Null until the runtime has loaded it.
  TypeRef defined_type(const Module& module, uint32_t row);

 private:
  template <typename T>
  using Known = std::unordered_map<uint64_t, std::shared_ptr<const T>>;

  TypeRef find_type(uint64_t address, size_t depth);
  TypeRef read_type(uint64_t address, size_t depth);
  void expire();

  const Memory& memory_;
  Layout layout_;
  Known<Type> types_;
  Known<Module> modules_;
  // What can be unloaded, and the addresses that have none: the runtime may put something else there.
  Known<Type> passing_types_;
  Known<Module> passing_modules_;
  Deadline expiry_ = Deadline::after(kSecond);
};

}  // namespace hotprobe::dotnet::objects
