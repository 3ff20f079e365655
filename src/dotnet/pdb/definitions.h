// The types, fields and methods that an assembly defines, by their rows. Names are spelled as
// names::method_frame takes them.
#pragma once

#include "dotnet/pdb/metadata.h"

namespace hotprobe::dotnet::pdb {

// "Shop.Cache`1+Entry"
std::string type_name(const Metadata& metadata, uint32_t type);
// "[TKey,TValue]"; empty if it has none. The owner is a type or a method.
std::string generic_parameters(const Metadata& metadata, Table table, uint32_t owner);
std::string field_name(const Metadata& metadata, uint32_t field);
std::string method_name(const Metadata& metadata, uint32_t method);

struct Rows {
  uint32_t first = 0;
  uint32_t end = 0;
};
// `table` is that of fields or of methods.
Rows members_of(const Metadata& metadata, uint32_t type, Table table);
uint32_t owner_of_method(const Metadata& metadata, uint32_t method);

}  // namespace hotprobe::dotnet::pdb
