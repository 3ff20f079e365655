#include "dotnet/context/copied_objects.h"

#include "dotnet/context/requests.h"
#include "support/made_up_memory.h"

// The input is tried as a copy, and as the rules, the stack and the memory that one is made from.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace hotprobe;
  using namespace dotnet::context;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  dotnet::objects::Clr clr = testing::made_up_runtime(input);
  const CopiedObjects copy(input);
  Ambient::of({copy, clr.types(), copy.thread_object()});

  std::vector<uint64_t> words(size / 8);
  input.copy(reinterpret_cast<char*>(words.data()), 8 * words.size());
  const auto plan = std::make_unique<wire::CopyPlan>(
      wire::CopyPlan{.heap_end = 1 << 20, .has_segments = 1, .generation = 1});
  input.copy(reinterpret_cast<char*>(plan->rules.data()), sizeof plan->rules);
  for (const uint64_t word : words) {
    if (const size_t slot = plan->slot_of(word); slot < plan->types.size())
      plan->types[slot] = word * wire::CopyPlan::kRules + word / 8 % 8;
  }
  const std::string made = std::make_unique<OutsideCopier>()->copy(*plan, clr.memory(), {.stack = words});
  if (made.size() > wire::kMaxCopyBytes) std::abort();
  return 0;
}
