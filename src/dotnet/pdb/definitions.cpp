#include "dotnet/pdb/definitions.h"

#include <algorithm>

namespace hotprobe::dotnet::pdb {
namespace {

constexpr size_t kMaxNesting = 16;
constexpr uint32_t kMaxGenericParameters = 16;
enum TypeColumn : uint8_t { kTypeName = 1, kTypeNamespace = 2, kFirstField = 4, kFirstMethod = 5 };

uint32_t enclosing_type(const Metadata& metadata, uint32_t type) {
  const Metadata::Row nested =
      metadata.row(Table::nested_type, metadata.first_row_from(Table::nested_type, 0, type));
  return nested[0] == type ? nested[1] : 0;
}

}  // namespace

std::string type_name(const Metadata& metadata, uint32_t type) {
  constexpr uint32_t kVisibilityMask = 7, kFirstNestedVisibility = 2;
  std::string name;
  for (size_t depth = 0; type != 0 && depth < kMaxNesting; ++depth) {
    const Metadata::Row row = metadata.row(Table::type, type);
    const std::string space = metadata.text(row[kTypeNamespace]);
    name = fmt::format("{}{}{}{}{}", space, space.empty() ? "" : ".", metadata.text(row[kTypeName]),
                       depth == 0 ? "" : "+", name);
    type = (row[0] & kVisibilityMask) >= kFirstNestedVisibility ? enclosing_type(metadata, type) : 0;
  }
  return name;
}

std::string generic_parameters(const Metadata& metadata, Table table, uint32_t owner) {
  const uint32_t coded = owner << 1 | (table == Table::method ? 1 : 0);
  const uint32_t first = metadata.first_row_from(Table::generic_parameter, 2, coded);
  std::string list;
  for (uint32_t number = first; number - first < kMaxGenericParameters; ++number) {
    const Metadata::Row row = metadata.row(Table::generic_parameter, number);
    if (row[2] != coded || owner == 0) break;
    list += (list.empty() ? "[" : ",") + metadata.text(row[3]);
  }
  return list.empty() ? list : list + "]";
}

std::string field_name(const Metadata& metadata, uint32_t field) {
  return metadata.text(metadata.row(Table::field, field)[1]);
}

std::string method_name(const Metadata& metadata, uint32_t method) {
  return metadata.text(metadata.row(Table::method, method)[3]);
}

Rows members_of(const Metadata& metadata, uint32_t type, Table table) {
  const size_t column = table == Table::field ? kFirstField : kFirstMethod;
  const uint32_t limit = metadata.rows(table) + 1;
  const uint32_t first = metadata.row(Table::type, type)[column];
  const uint32_t next =
      type < metadata.rows(Table::type) ? metadata.row(Table::type, type + 1)[column] : limit;
  return first == 0 || first > next || next > limit ? Rows{} : Rows{first, next};
}

uint32_t owner_of_method(const Metadata& metadata, uint32_t method) {
  return metadata.first_row_from(Table::type, kFirstMethod, method + 1) - 1;
}

}  // namespace hotprobe::dotnet::pdb
