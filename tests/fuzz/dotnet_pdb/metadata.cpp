#include "dotnet/pdb/definitions.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe::dotnet::pdb;
  const auto metadata = Metadata::parse(range_reader({reinterpret_cast<const char*>(data), size}));
  for (uint32_t row = 0; metadata && row < 8; ++row) {
    type_name(*metadata, owner_of_method(*metadata, row));
    generic_parameters(*metadata, Table::method, row);
    field_name(*metadata, members_of(*metadata, row, Table::field).first);
    method_name(*metadata, row);
  }
  return 0;
}
