// The values of a script that keeps running.
#pragma once

#include "php/stack_reader.h"

namespace hotprobe::php {

// zend_inline_hash_func
constexpr uint64_t hash_of(std::string_view key) {
  uint64_t hash = 5381;
  for (const char c : key) hash = hash * 33 + c;
  return hash | uint64_t{1} << 63;
}

// What cannot be read is undefined, and so is all that is read from it: a path needs one check, at its end.
// It is valid until the snapshot begins anew.
class Value {
 public:
  // The zval at that address, or what it refers to.
  Value(Snapshot& snapshot, const Layout& layout, uint64_t address);
  // Both are undefined once the call has returned. The argument must be a declared one, or of a built-in.
  static Value this_of(Snapshot& snapshot, const Layout& layout, const Call& call);
  static Value argument_of(Snapshot& snapshot, const Layout& layout, const Call& call, uint32_t index);

  // Of the script's top level.
  static Value global(Snapshot& snapshot, const Layout& layout, const Globals& globals,
                      std::string_view name);

  Type type() const { return type_; }
  uint64_t content() const { return content_; }
  // Of a string or an integer; else empty. A long one is cut.
  std::string text(size_t limit = 400) const;
  std::string class_name() const;  // empty unless it is an object
  // A declared property of an object, or an entry of an array.
  Value operator[](std::string_view name) const;
  Value first() const;  // of an array
  // Those of an array that have a name.
  std::vector<std::pair<std::string, Value>> entries() const;

 private:
  Value at(uint64_t address) const { return {*snapshot_, *layout_, address}; }
  Range buckets_of(uint64_t array) const;
  uint64_t find_bucket(uint64_t array, std::string_view name) const;

  Snapshot* snapshot_;
  const Layout* layout_;
  Type type_ = Type::undefined;
  uint64_t content_ = 0;
};

}  // namespace hotprobe::php
