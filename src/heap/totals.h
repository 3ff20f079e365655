// A heap by type, and what grew between two.
#pragma once

#include "heap/holders.h"

namespace hotprobe::heap {

struct TypeTotal {
  Type type;
  int64_t count = 0;
  int64_t bytes = 0;
  // The sum of what each object alone keeps alive, itself included. No byte counts twice for one type.
  int64_t retained = 0;
  // Of a root: what its objects retain. The root itself retains nothing if something else refers to them too.
  int64_t held = 0;
};

struct Totals {
  int64_t objects = 0;  // with the nodes that stand for roots
  int64_t bytes = 0;
  int64_t root_nodes = 0;
  int64_t unreachable_objects = 0;
  int64_t unreachable_bytes = 0;
  std::vector<TypeTotal> types;  // one for each name, the most bytes first
  std::vector<Holder> holders;
};

Totals total_by_type(const Graph& graph);
// For the replicas of a service.
void add_totals(Totals& sum, const Totals& part);

struct Growth {
  std::string name;
  int64_t count_before = 0;
  int64_t count = 0;
  int64_t bytes_before = 0;
  int64_t bytes = 0;

  int64_t count_change() const { return count - count_before; }
  int64_t bytes_change() const { return bytes - bytes_before; }
};

// The types that changed, those that grew most first.
std::vector<Growth> find_growth(const Totals& before, const Totals& after);

}  // namespace hotprobe::heap
