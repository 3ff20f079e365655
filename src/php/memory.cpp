#include "php/memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "host_arch/abi.h"
#include "php/layout.h"

namespace hotprobe::php {
namespace {

constexpr size_t kRangesPerCall = 256;
constexpr uint64_t kPage = arch::kSmallestPageBytes;
constexpr uint64_t kLargestRange = 1 << 20;
// The kernel takes longer to start on a range than to copy this much. No page fits in between.
constexpr uint64_t kMergedGap = 2048;
constexpr uint64_t kUsualText = 104;
constexpr size_t kKeptBuffers = 64;

bool is_possible(Range range) {
  return range.address >= kPage && range.address < arch::kEndOfUserSpace && range.size > 0 &&
         range.size <= kLargestRange;
}

}  // namespace

size_t ProcessMemory::copy(std::span<const Range> ranges, char* out) {
  size_t total = 0;
  std::array<iovec, kRangesPerCall> remote;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled as used
  while (!ranges.empty()) {
    const size_t count = std::min(ranges.size(), remote.size());
    iovec local{out + total, 0};
    for (size_t i = 0; i < count; ++i) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): an address of the other process
      remote[i] = {reinterpret_cast<void*>(ranges[i].address), ranges[i].size};
      local.iov_len += ranges[i].size;
    }
    const ssize_t copied = process_vm_readv(pid_, &local, 1, remote.data(), count, 0);
    error_number_ = copied < 0 ? errno : 0;
    total += std::max<ssize_t>(copied, 0);
    if (copied != static_cast<ssize_t>(local.iov_len)) break;
    ranges = ranges.subspan(count);
  }
  return total;
}

void Snapshot::begin(Memory& memory) {
  memory_ = &memory;
  pieces_.clear();
  buffers_used_ = 0;
  if (buffers_.size() > kKeptBuffers) buffers_.resize(kKeptBuffers);
}

void Snapshot::fetch(std::span<const Range> ranges) {
  merged_.clear();
  uint64_t total = 0;
  for (const Range range : ranges) {
    if (!is_possible(range)) continue;
    if (!merged_.empty() && range.address >= merged_.back().address &&
        range.address <= merged_.back().end() + kMergedGap) {
      merged_.back().size = std::max(merged_.back().end(), range.end()) - merged_.back().address;
    } else {
      merged_.push_back(range);
    }
  }
  for (const Range range : merged_) total += range.size;
  if (total == 0) return;
  ++reads_;
  if (buffers_used_ == buffers_.size()) buffers_.emplace_back();
  std::vector<char>& buffer = buffers_[buffers_used_++];
  if (buffer.size() < total) buffer.resize(total);

  char* out = buffer.data();
  for (std::span<const Range> rest = merged_; !rest.empty();) {
    size_t copied = memory_->copy(rest, out);
    for (bool whole = true; whole && !rest.empty(); rest = rest.subspan(1)) {
      const size_t size = std::min<size_t>(copied, rest.front().size);
      if (size > 0) pieces_.push_back({rest.front().address, {out, size}});
      whole = size == rest.front().size;
      out += size;
      copied -= size;
    }
  }
}

std::string_view Snapshot::rest_from(Range range) const {
  if (!is_possible(range)) return {};
  for (const Piece& piece : pieces_) {
    if (range.address >= piece.address && range.end() <= piece.address + piece.bytes.size())
      return piece.bytes.substr(range.address - piece.address);
  }
  return {};
}

std::string_view Snapshot::find(Range range) const {
  return rest_from(range).substr(0, range.size);
}

std::string_view Snapshot::bytes(uint64_t address, uint64_t size) {
  const Range range{address, size};
  std::string_view found = find(range);
  if (found.empty()) {
    fetch({&range, 1});
    found = find(range);
  }
  if (log_ != nullptr && !found.empty()) log_->push_back(range);
  return found;
}

std::optional<uint64_t> Snapshot::word(uint64_t address) {
  const std::string_view found = bytes(address, sizeof(uint64_t));
  return found.empty() ? std::nullopt : std::optional(field(found, 0));
}

// Fewer bytes if the next page is not mapped.
std::string_view Snapshot::up_to(uint64_t address, uint64_t size) {
  const std::string_view found = bytes(address, size);
  return found.empty() ? bytes(address, std::min(size, kPage - address % kPage)) : found;
}

std::optional<std::string_view> Snapshot::string(uint64_t address, size_t limit) {
  if (const Range usual{address, kStringText + kUsualText}; !has({address, kStringText})) fetch({&usual, 1});
  const std::string_view header = bytes(address, kStringText);
  if (header.empty() || Type(header[kStringType] & 0xF) != Type::string) return std::nullopt;
  const uint64_t length = field(header, kStringLength);
  if (length >= arch::kEndOfUserSpace) return std::nullopt;
  const std::string_view text = bytes(address + kStringText, std::min<uint64_t>(length, limit) + 1);
  if (text.empty() || (length <= limit && text.back() != '\0')) return std::nullopt;
  return text.substr(0, text.size() - 1);
}

std::string_view Snapshot::c_string(uint64_t address, size_t limit) {
  std::string_view text = up_to(address, std::min<uint64_t>(limit, kUsualText));
  if (!text.contains('\0')) text = up_to(address, limit);
  return text.substr(0, text.find('\0'));
}

}  // namespace hotprobe::php
