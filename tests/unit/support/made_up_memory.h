#pragma once

#include "dotnet/objects/clr.h"

namespace hotprobe::testing {

// A process that has only these bytes.
class MadeUpMemory final : public dotnet::objects::Memory {
 public:
  static constexpr uint64_t kStart = 1 << 16;

  explicit MadeUpMemory(std::string_view bytes) : bytes_(bytes) {}
  size_t read(uint64_t address, std::span<char> out) const override {
    return address - kStart < bytes_.size() ? bytes_.copy(out.data(), out.size(), address - kStart) : 0;
  }

 private:
  std::string_view bytes_;
};

// .NET 8 in those bytes, which begin with its variables.
inline dotnet::objects::Clr made_up_runtime(std::string_view bytes) {
  using namespace dotnet::objects;
  Clr::Image image;
  for (const char* name :
       {"AppDomain", "ThreadStore", "SyncTableEntries", "GCLowestAddress", "GCHighestAddress"})
    image.variables.emplace(name, MadeUpMemory::kStart + 8 * image.variables.size());
  return {std::make_unique<MadeUpMemory>(bytes), Layout::from(8, table_for(8)).value(), std::move(image)};
}

}  // namespace hotprobe::testing
