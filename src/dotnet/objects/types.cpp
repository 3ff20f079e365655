#include "dotnet/objects/types.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "dotnet/pdb/definitions.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr size_t kMaxKnownTypes = 20'000;
constexpr size_t kMaxKnownModules = 4096;
constexpr size_t kMaxAncestors = 64;
constexpr uint32_t kMaxFields = 4096;
constexpr size_t kMaxNameBytes = 256;
constexpr uint64_t kMaxTablesBytes = 32 << 20;

// These have been the same since .NET 6.
struct MethodTable {
  uint32_t flags;
  uint32_t base_size;
  uint32_t flags_and_row;
  uint32_t counts;
  uint64_t parent;
  uint64_t module;
  uint64_t auxiliary_data;
  uint64_t class_or_canonical;
};
struct FieldDesc {
  uint64_t enclosing_type;
  uint32_t row_and_flags;
  uint32_t offset_and_kind;
};
constexpr uint32_t kHasItems = 0x80000000;
constexpr uint64_t kGenericDictionaries = 48;
constexpr uint64_t kTypeOfClass = 16;
constexpr uint64_t kFieldsOfClass = 24;
// Before .NET 9, such a type has the module that loaded it, and not the one that defines it.
constexpr uint32_t kHasModuleOverride = 0x10;

// The name of a module lies in its metadata, after the signature and the tables. That finds the metadata
// whether it is in a file, in a bundle or only in memory.
void find_metadata(const Memory& memory, uint64_t name_address, Module& module) {
  constexpr uint64_t kStepBytes = 16 << 10;
  constexpr uint64_t kPage = 4096;
  uint64_t end = name_address & ~uint64_t{3};
  for (uint64_t step = kStepBytes; name_address - end < kMaxTablesBytes;) {
    const uint64_t start = (end - 1) / step * step;
    const std::string block = memory.bytes(start, end - start);
    if (block.size() != end - start && std::exchange(step, kPage) == kPage) return;
    if (block.size() != end - start) continue;
    for (size_t at = 0; (at = block.find("BSJB", at)) != npos; ++at) {
      const uint64_t root = start + at;
      auto metadata =
          pdb::Metadata::parse([&memory, root](uint64_t offset, size_t size) -> Result<std::string> {
            return memory.bytes(root + offset, size);
          });
      if (!metadata ||
          root + metadata->strings().offset + metadata->row(pdb::Table::assembly, 1)[7] != name_address)
        continue;
      module.metadata_address = root;
      module.metadata = std::move(*metadata);
      return;
    }
    end = start;
  }
}

}  // namespace

bool Type::is(std::string_view wanted) const {
  return name == wanted || (parent && parent->is(wanted));
}

void Types::expire() {
  if (types_.size() > kMaxKnownTypes) types_.clear();
  if (modules_.size() > kMaxKnownModules) modules_.clear();
  if (passing_types_.size() < kMaxKnownTypes && !expiry_.passed()) return;
  passing_types_.clear();
  passing_modules_.clear();
  expiry_ = Deadline::after(kSecond);
}

ModuleRef Types::module_at(uint64_t address, bool is_collectible) {
  if (const auto known = modules_.find(address); known != modules_.end()) return known->second;
  if (const auto known = passing_modules_.find(address); known != passing_modules_.end())
    return known->second;
  const uint64_t name_address = memory_.value(address + layout_.module_name);
  auto module = std::make_shared<Module>(address, valid_utf8(memory_.c_string(name_address, kMaxNameBytes)));
  if (module->name.empty()) return passing_modules_[address] = nullptr;
  find_metadata(memory_, name_address, *module);
  return (is_collectible ? passing_modules_ : modules_)[address] = std::move(module);
}

TypeRef Types::find_type(uint64_t address, size_t depth) {
  if (const auto known = types_.find(address); known != types_.end()) return known->second;
  if (!may_be_pointer(address) || depth > kMaxAncestors) return nullptr;
  expire();
  if (const auto known = passing_types_.find(address); known != passing_types_.end()) return known->second;
  TypeRef type = read_type(address, depth);
  return (type && !type->is_collectible ? types_ : passing_types_)[address] = type;
}

TypeRef Types::read_type(uint64_t address, size_t depth) {
  const auto table = memory_.value<MethodTable>(address);
  if (!may_be_pointer(table.module) || !may_be_pointer(table.class_or_canonical & ~uint64_t{3}))
    return nullptr;
  // Instantiations share the class of a canonical type.
  const bool is_shared = (table.class_or_canonical & 3) != 0;
  const uint64_t canonical = is_shared ? table.class_or_canonical & ~uint64_t{3} : address;
  const uint64_t its_class =
      is_shared ? memory_.value<MethodTable>(canonical).class_or_canonical : table.class_or_canonical;
  const bool is_confirmed = memory_.value(its_class + kTypeOfClass) == canonical;
  // From .NET 11, the runtime makes a type for each shape of continuation, and all have one class.
  if (!is_confirmed && layout_.major < 11) return nullptr;

  Type type{.address = address,
            .parent = find_type(table.parent, depth + 1),
            .bytes = table.base_size,
            .item_bytes = (table.flags & kHasItems) != 0 ? table.flags & 0xFFFF : 0,
            .is_collectible = (table.flags & layout_.collectible_flag) != 0};
  if (table.parent != 0 && !type.parent) return nullptr;
  const bool is_continuation =
      type.parent && type.parent->name == "System.Runtime.CompilerServices.Continuation";
  if (!is_confirmed && !is_continuation) return nullptr;

  type.row = table.flags_and_row >> layout_.type_row_shift;
  const bool has_other_module = layout_.major < 9 && (table.flags_and_row & kHasModuleOverride) != 0;
  const bool is_array = type.parent && type.parent->name == "System.Array";
  if (is_confirmed && !has_other_module && !is_array)
    type.module = module_at(table.module, type.is_collectible);
  if (type.module && type.module->metadata) {
    type.name = valid_utf8(pdb::type_name(*type.module->metadata, type.row));
    type.field_list = memory_.value(its_class + kFieldsOfClass);
  }
  return std::make_shared<const Type>(std::move(type));
}

// The list has the instance fields first. Its length is not at a fixed place, so each entry must prove that
// it belongs to the type.
const std::map<std::string, Field, std::less<>>& Types::fields_of(const Type& type) {
  constexpr uint32_t kSharedRowBits = (1 << 17) - 1;  // .NET 6 and 7 keep a hash in the others
  constexpr uint32_t kIsStatic = 1 << 24;
  constexpr uint32_t kOffsetBits = 27;
  constexpr uint32_t kClass = 0x12;
  if (type.fields) return *type.fields;
  auto& fields = type.fields.emplace();
  if (type.field_list == 0) return fields;
  const pdb::Metadata& metadata = *type.module->metadata;
  const pdb::Rows rows = pdb::members_of(metadata, type.row, pdb::Table::field);
  const uint64_t owner = memory_.value(type.field_list);
  for (uint32_t index = 0; index < std::min(rows.end - rows.first, kMaxFields); ++index) {
    const auto entry = memory_.value<FieldDesc>(type.field_list + index * sizeof(FieldDesc));
    const uint32_t row = rows.first + ((entry.row_and_flags - rows.first) & kSharedRowBits);
    if (entry.enclosing_type != owner || (entry.row_and_flags & kIsStatic) != 0 || row >= rows.end) break;
    fields[pdb::field_name(metadata, row)] = {
        entry.offset_and_kind % (1 << kOffsetBits) + uint32_t{sizeof(uint64_t)},
        entry.offset_and_kind >> kOffsetBits == kClass};
  }
  return fields;
}

std::optional<Field> Types::field(const Type& type, std::string_view name) {
  const auto& fields = fields_of(type);
  if (const auto found = fields.find(name); found != fields.end()) return found->second;
  return type.parent ? field(*type.parent, name) : std::nullopt;
}

// A type has a dictionary for each generic type that it derives from, and its own is the last. Their number
// and that of its arguments come just before them.
TypeRef Types::last_type_argument(const Type& type) {
  const uint64_t dictionaries = memory_.value(type.address + kGenericDictionaries);
  const auto [count, arguments] = memory_.value<std::array<uint16_t, 2>>(dictionaries - 4);
  if (count == 0 || arguments == 0) return nullptr;
  return type_at(memory_.value(memory_.value(dictionaries + (count - 1) * 8UL) + (arguments - 1) * 8UL));
}

TypeRef Types::defined_type(const Module& module, uint32_t row) {
  struct LookupMap {
    uint64_t next;
    uint64_t entries;
    uint32_t count;
  };
  const auto map = memory_.value<LookupMap>(module.address + layout_.module_types);
  const TypeRef type =
      row < map.count ? type_at(memory_.value(map.entries + row * 8UL) & ~uint64_t{7}) : nullptr;
  return type && type->row == row ? type : nullptr;
}

}  // namespace hotprobe::dotnet::objects
