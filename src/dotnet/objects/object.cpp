#include "dotnet/objects/object.h"

#include "base/bytes.h"
#include "base/text.h"

namespace hotprobe::dotnet::objects {
namespace {

constexpr uint32_t kMaxTextUnits = 2048;
constexpr uint64_t kLengthOffset = 8;
constexpr uint64_t kTextOffset = 12;
// The size of an object counts its type and the header before it.
constexpr uint64_t kOverheadBytes = 16;

}  // namespace

// During a collection, the low bits of a type's address mark the object.
Object::Object(const Memory& memory, Types& types, uint64_t address)
    : memory_(&memory),
      types_(&types),
      address_(address),
      type_(may_be_pointer(address) ? types.type_at(memory.value(address) & ~uint64_t{7}) : nullptr) {}

std::optional<uint64_t> Object::address_of(std::string_view field) const {
  const auto found = type_ ? types_->field(*type_, field) : std::nullopt;
  return found ? std::optional(address_ + found->offset) : std::nullopt;
}

Object Object::operator[](std::string_view field) const {
  return at(value<uint64_t>(field).value_or(0));
}

Object Object::embedded(std::string_view field, TypeRef type) const {
  Object inner = at(0);
  if (const auto start = address_of(field)) {
    inner.address_ = *start - sizeof(uint64_t);
    inner.type_ = std::move(type);
  }
  return inner;
}

std::string Object::text() const {
  if (!type_ || type_->name != "System.String") return "";
  const uint32_t units = std::min(memory_->value<uint32_t>(address_ + kLengthOffset), kMaxTextUnits);
  const std::string bytes = memory_->bytes(address_ + kTextOffset, units * sizeof(char16_t));
  return utf8_from_utf16(ByteReader(bytes).utf16(bytes.size() / sizeof(char16_t)));
}

std::vector<uint64_t> Object::words(size_t most) const {
  if (!type_) return {};
  uint64_t bytes = type_->bytes - std::min<uint64_t>(type_->bytes, kOverheadBytes);
  if (type_->item_bytes != 0)
    bytes += uint64_t{type_->item_bytes} * memory_->value<uint32_t>(address_ + kLengthOffset);
  return words_at(address_ + sizeof(uint64_t), std::min(most, bytes / sizeof(uint64_t)));
}

std::vector<uint64_t> Object::words_at(uint64_t address, size_t most) const {
  std::vector<uint64_t> found(most);
  found.resize(memory_->read(address, {reinterpret_cast<char*>(found.data()), most * sizeof(uint64_t)}) /
               sizeof(uint64_t));
  return found;
}

}  // namespace hotprobe::dotnet::objects
