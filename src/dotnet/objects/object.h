#pragma once

#include "dotnet/objects/types.h"

namespace hotprobe::dotnet::objects {

// A managed object, in the process or in a copy of some of its objects. Where there is none it is false, and
// so is all that is read from it: a path of fields needs one check, at its end.
class Object {
 public:
  Object(const Memory& memory, Types& types, uint64_t address);

  explicit operator bool() const { return type_ != nullptr; }
  uint64_t address() const { return address_; }
  // Only if it is true.
  const Type& type() const { return *type_; }
  const TypeRef& shared_type() const { return type_; }
  bool is(std::string_view type_name) const { return type_ && type_->is(type_name); }

  Object operator[](std::string_view field) const;
  // A property that the compiler has made a field for.
  Object property(std::string_view name) const { return (*this)[backing_field(name)]; }
  static std::string backing_field(std::string_view name) { return fmt::format("<{}>k__BackingField", name); }

  std::optional<uint64_t> address_of(std::string_view field) const;
  template <typename T>
  std::optional<T> value(std::string_view field) const {
    const auto at = address_of(field);
    T result{};
    if (!at || memory_->read(*at, {reinterpret_cast<char*>(&result), sizeof result}) != sizeof result)
      return std::nullopt;
    return result;
  }
  // A struct that lies in a field, as if it were boxed.
  Object embedded(std::string_view field, TypeRef type) const;

  // Of a string, as UTF-8; else empty. A long one is cut.
  std::string text() const;
  // The first words of it, also of an array, without its type. They are all that there is to go by where
  // the fields are not known.
  std::vector<uint64_t> words(size_t most) const;
  std::vector<uint64_t> words_at(uint64_t address, size_t most) const;
  // Another one in the same memory.
  Object at(uint64_t address) const { return {*memory_, *types_, address}; }
  Types& types() const { return *types_; }

 private:
  const Memory* memory_;
  Types* types_;
  uint64_t address_;
  TypeRef type_;
};

}  // namespace hotprobe::dotnet::objects
