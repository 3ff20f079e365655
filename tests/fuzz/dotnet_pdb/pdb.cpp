#include "dotnet/pdb/assembly.h"

using namespace hotprobe;

// The input is tried as an assembly and as a PDB.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  const auto read = [&](uint64_t offset, size_t length) -> Result<std::string> {
    if (offset > size || length > size - offset) return fail("past the end");
    return bytes.substr(offset, length);
  };
  if (const auto file = dotnet::pdb::PeFile::parse(read)) file->function_at(size / 4);
  auto pdb = dotnet::pdb::load_pdb(read, [&](const std::string&, size_t) { return read(0, size); });
  if (!pdb) pdb = dotnet::pdb::PortablePdb::parse(bytes);
  for (uint32_t row = 0; pdb && row < 8; ++row) {
    pdb->find(0x06000000 + row, 7);
    pdb->find_await(0x06000000 + row, 1);
    pdb->find(0x06000000 + row, dotnet::pdb::kEpilogIlOffset);
  }
  return 0;
}
