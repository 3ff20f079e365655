#include "formats/run_list.h"

#include "base/bytes.h"
#include "base/file.h"
#include "formats/scratch_file.h"

namespace hotprobe::formats {

Result<> RunList::add(uint32_t stack, int64_t weight, Spill& spill) {
  constexpr size_t kSpillBytes = 30'000;
  if (stack != open_stack_ && open_weight_ > 0) {
    append_uleb128(recent_, open_stack_);
    append_uleb128(recent_, std::exchange(open_weight_, 0));
  }
  open_stack_ = stack;
  open_weight_ += weight;
  total_ += weight;
  if (recent_.size() < kSpillBytes) return {};
  if (!spill.file) {
    HP_TRY(spill.file, open_scratch_file());
  }
  if (const Result<> written = write_all(spill.file.get(), recent_); !written)
    return wrap(written.error(), "the temporary file");
  spilled_.emplace_back(spill.size, recent_.size());
  spill.size += recent_.size();
  recent_.clear();
  return {};
}

Result<> RunList::for_each(const Spill& spill,
                           const std::function<void(uint32_t stack, int64_t weight)>& visit) const {
  const auto visit_all = [&](std::string_view bytes) {
    for (ByteReader reader(bytes); !reader.at_end();) {
      const auto stack = static_cast<uint32_t>(reader.uleb128());
      visit(stack, static_cast<int64_t>(reader.uleb128()));
    }
  };
  for (const auto& [offset, size] : spilled_) {
    HP_TRY(const std::string bytes, read_range(spill.file.get(), offset, size));
    visit_all(bytes);
  }
  visit_all(recent_);
  if (open_weight_ > 0) visit(open_stack_, open_weight_);
  return {};
}

}  // namespace hotprobe::formats
