#pragma once

#include <map>
#include <vector>

#include "dotnet/objects/memory.h"
#include "wire/object_copier.h"

namespace hotprobe::dotnet::context {

// The objects that came with a sample, as a memory that has nothing else. The bytes must outlive it, and may
// be anything.
class CopiedObjects final : public objects::Memory {
 public:
  explicit CopiedObjects(std::string_view bytes);

  size_t read(uint64_t address, std::span<char> out) const override;

  std::span<const wire::RootSlot> root_slots() const { return root_slots_; }
  uint64_t thread_object() const { return thread_object_; }
  const std::map<uint64_t, std::string_view>& pieces() const { return pieces_; }

 private:
  std::map<uint64_t, std::string_view> pieces_;
  std::vector<wire::RootSlot> root_slots_;
  uint64_t thread_object_ = 0;
};

// Does from outside what the probe does, for a thread that is blocked.
class OutsideCopier {
 public:
  std::string copy(const wire::CopyPlan& plan, const objects::Memory& memory, const wire::CopyStart& start);

 private:
  struct Reader {
    const objects::Memory* memory;
    size_t operator()(std::span<const wire::ReadRequest> requests, char* out) const;
  };

  wire::InheritedRules inherited_{};
  wire::ObjectCopier<Reader> copier_;
};

}  // namespace hotprobe::dotnet::context
