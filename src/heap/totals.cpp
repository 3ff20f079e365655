#include "heap/totals.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "heap/dominators.h"

namespace hotprobe::heap {
namespace {

void add_held(const Graph& graph, const std::vector<uint32_t>& row_of_type, const DominatorTree& tree,
              const std::vector<uint64_t>& retained, Totals& totals) {
  const auto is_root = [&](NodeId node) { return graph.types[graph.type[node]].is_root(); };
  std::vector<std::pair<NodeId, uint32_t>> holders;  // an object, and the row of a root
  std::vector<bool> is_held(graph.nodes());
  for (NodeId node = 0; node < graph.nodes(); ++node) {
    if (!is_root(node)) continue;
    for (const NodeId child : graph.children(node)) {
      is_held[child] = !is_root(child);
      if (is_held[child]) holders.emplace_back(child, row_of_type[graph.type[node]]);
    }
  }
  std::ranges::sort(holders);
  holders.erase(std::unique(holders.begin(), holders.end()), holders.end());
  for (size_t number = 0; number < tree.node.size(); ++number) {
    const NodeId node = tree.node[number];
    if (!is_held[node]) continue;
    for (auto holder = std::ranges::lower_bound(holders, std::pair(node, 0U));
         holder != holders.end() && holder->first == node; ++holder) {
      int64_t& held = totals.types[holder->second].held;
      held = std::min(held + static_cast<int64_t>(retained[number]), totals.bytes);
    }
  }
}

[[gnu::flatten]] void add_retained(const Graph& graph, const std::vector<uint32_t>& row_of_type,
                                   Totals& totals) {
  const DominatorTree tree = find_dominators(graph);
  const auto count = static_cast<uint32_t>(tree.node.size());
  std::vector<uint64_t> retained(count);
  std::vector<uint32_t> members(count, 1);
  for (uint32_t number = count; number-- > 0;) {
    retained[number] += graph.size[tree.node[number]];
    if (number == 0) break;
    retained[tree.dominator[number]] += retained[number];
    members[tree.dominator[number]] += members[number];
  }
  totals.unreachable_objects = totals.objects - count;
  totals.unreachable_bytes = totals.bytes - static_cast<int64_t>(retained[0]);

  add_held(graph, row_of_type, tree, retained, totals);
  totals.holders = find_holders(graph, tree, retained);

  // In the tree's own depth-first order, what an object keeps alive follows it in one run.
  std::vector<uint32_t> order(count);
  std::vector<uint32_t> next_place(count, 1);
  for (uint32_t number = 1; number < count; ++number) {
    uint32_t& place = next_place[tree.dominator[number]];
    order[place] = number;
    next_place[number] = place + 1;
    place += members[number];
  }
  std::vector<uint32_t> counted_until(totals.types.size());
  for (uint32_t place = 0; place < count; ++place) {
    const uint32_t number = order[place];
    const NodeId node = tree.node[number];
    const uint32_t row = row_of_type[graph.type[node]];
    totals.types[row].retained -= static_cast<int64_t>(graph.size[node]);
    if (place < counted_until[row]) continue;
    totals.types[row].retained += static_cast<int64_t>(retained[number]);
    counted_until[row] = place + members[number];
  }
}

}  // namespace

Totals total_by_type(const Graph& graph) {
  Totals totals{.objects = graph.nodes()};
  std::vector<uint32_t> row_of_type;
  row_of_type.reserve(graph.types.size());
  std::unordered_map<std::string_view, uint32_t> rows;
  for (const Type& type : graph.types) {
    const auto [row, added] = rows.try_emplace(type.name, rows.size());
    if (added) totals.types.push_back({type});
    row_of_type.push_back(row->second);
  }
  for (NodeId node = 0; node < graph.nodes(); ++node) {
    TypeTotal& total = totals.types[row_of_type[graph.type[node]]];
    ++total.count;
    total.bytes += static_cast<int64_t>(graph.size[node]);
  }
  for (TypeTotal& total : totals.types) {
    total.retained = total.bytes;  // stays so for objects that nothing reaches
    totals.bytes += total.bytes;
    if (total.type.is_root()) totals.root_nodes += total.count;
  }
  add_retained(graph, row_of_type, totals);
  std::erase_if(totals.types, [](const TypeTotal& total) { return total.count == 0; });
  std::ranges::sort(totals.types, [](const TypeTotal& a, const TypeTotal& b) {
    return std::tie(b.bytes, b.retained, a.type.name) < std::tie(a.bytes, a.retained, b.type.name);
  });
  return totals;
}

void add_totals(Totals& sum, const Totals& part) {
  for (const auto field : {&Totals::objects, &Totals::bytes, &Totals::root_nodes,
                           &Totals::unreachable_objects, &Totals::unreachable_bytes})
    sum.*field += part.*field;

  std::unordered_map<std::string, size_t> rows;
  for (size_t row = 0; row < sum.types.size(); ++row) rows.emplace(sum.types[row].type.name, row);
  for (const TypeTotal& added : part.types) {
    const auto [row, is_new] = rows.try_emplace(added.type.name, sum.types.size());
    if (is_new) sum.types.push_back({added.type});
    for (const auto field : {&TypeTotal::count, &TypeTotal::bytes, &TypeTotal::retained, &TypeTotal::held})
      sum.types[row->second].*field += added.*field;
  }
  std::ranges::stable_sort(sum.types, std::greater(), &TypeTotal::bytes);

  for (const Holder& added : part.holders) {
    const auto same = std::ranges::find_if(sum.holders, [&](const Holder& holder) {
      return holder.type.name == added.type.name && holder.collection == added.collection;
    });
    if (same == sum.holders.end()) {
      sum.holders.push_back(added);
    } else {
      same->retained += added.retained;
    }
  }
  std::ranges::stable_sort(sum.holders, std::greater(), &Holder::retained);
}

std::vector<Growth> find_growth(const Totals& before, const Totals& after) {
  std::vector<Growth> rows;
  std::unordered_map<std::string_view, size_t> by_name;
  for (const Totals* side : {&before, &after}) {
    const bool is_after = side != &before;
    for (const TypeTotal& total : side->types) {
      if (total.type.is_root()) continue;
      const auto [entry, added] = by_name.try_emplace(total.type.base_name(), rows.size());
      if (added) rows.push_back({std::string(entry->first)});
      Growth& row = rows[entry->second];
      (is_after ? row.count : row.count_before) += total.count;
      (is_after ? row.bytes : row.bytes_before) += total.bytes;
    }
  }
  std::erase_if(rows, [](const Growth& row) { return row.count_change() == 0 && row.bytes_change() == 0; });
  std::ranges::sort(rows, [](const Growth& a, const Growth& b) {
    return a.bytes_change() != b.bytes_change() ? a.bytes_change() > b.bytes_change() : a.name < b.name;
  });
  return rows;
}

}  // namespace hotprobe::heap
