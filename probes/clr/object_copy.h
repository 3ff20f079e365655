// Copies the objects that hotprobe's plan asks for, such as the request that a thread works on.
#pragma once

#include "wire/object_copier.h"

namespace hotprobe::probe {

class ObjectCopy {
 public:
  // Takes over the descriptor. Only before sampling begins.
  static void add_copier(int file);
  // Once no copy is under way any more.
  static void close();
  static bool is_wanted();

  // Empty if nothing is wanted, or all copiers are in use.
  explicit ObjectCopy(const wire::CopyStart& start);
  ObjectCopy(const ObjectCopy&) = delete;
  ObjectCopy& operator=(const ObjectCopy&) = delete;
  ~ObjectCopy();

  std::span<const char> bytes() const { return bytes_; }

 private:
  size_t copier_;
  std::span<const char> bytes_;
};

}  // namespace hotprobe::probe
