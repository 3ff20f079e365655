#include "heap/paths.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/text.h"

namespace hotprobe::heap {
namespace {

constexpr size_t kLongestCycle = 4;
constexpr size_t kMaxSteps = 60;
constexpr std::string_view kCut = "…";

// By type; all false if nothing matches.
std::vector<bool> match_types(const Graph& graph, std::string_view wanted) {
  std::vector<bool> in_use(graph.types.size());
  for (const TypeId type : graph.type) in_use[type] = true;
  const std::string lower_wanted = to_lower(wanted);
  enum Match : uint8_t { none, part, short_name, full_name };
  const auto match = [&](std::string_view name) {
    if (name == wanted) return full_name;
    const std::string lower = to_lower(name);
    const bool is_last_word = lower.ends_with("." + lower_wanted) || lower.ends_with("+" + lower_wanted) ||
                              lower.ends_with("\\" + lower_wanted);
    if (lower == lower_wanted || is_last_word) return short_name;
    return lower.contains(lower_wanted) ? part : none;
  };
  std::vector<Match> matches(graph.types.size(), none);
  Match best = part;
  for (TypeId type = 0; type < graph.types.size(); ++type) {
    if (!in_use[type] || graph.types[type].is_root()) continue;
    matches[type] = match(graph.types[type].base_name());
    best = std::max(best, matches[type]);
  }
  std::vector<bool> chosen(matches.size());
  for (TypeId type = 0; type < matches.size(); ++type) chosen[type] = matches[type] == best;
  return chosen;
}

// Of a run of a framework's objects, three are worth showing: the first, which the step before refers to; the
// last that is no mere part; and the last such outside the standard library, which often owns the event or
// cache. The others are left out only where two follow each other.
void mark_internals(std::vector<Path::Step>& steps) {
  bool seen_whole = false;
  bool seen_framework = false;
  const auto ends_run = [](const Type& type) { return type.is_root() || type.role == Role::application; };
  for (size_t at = steps.size() - 1; at-- > 1;) {
    const Type& type = steps[at].type;
    if (ends_run(type)) {
      seen_whole = seen_framework = false;
      continue;
    }
    bool shown = ends_run(steps[at - 1].type);
    if (!type.is_part()) shown = !std::exchange(seen_whole, true) || shown;
    if (type.role == Role::framework) shown = !std::exchange(seen_framework, true) || shown;
    steps[at].internal = !shown;
  }
  for (size_t at = 1; at + 1 < steps.size(); ++at)
    steps[at].internal = steps[at].internal && (steps[at - 1].internal || steps[at + 1].internal);
}

// The distinct sequences of type names from the root, as a tree.
class Routes {
 public:
  struct Route {
    uint32_t parent = 0;
    uint32_t name = 0;
    uint32_t root = 0;  // the last route on the way that stands for a root
    bool repeats = false;
    int64_t count = 0;
    int64_t bytes = 0;
  };

  explicit Routes(const Graph& graph) : graph_(graph) {
    std::unordered_map<std::string_view, uint32_t> ids;
    name_of_type_.reserve(graph.types.size());
    for (const Type& type : graph.types) {
      const auto [entry, added] = ids.try_emplace(type.base_name(), named_types_.size());
      if (added) named_types_.push_back(&type);
      name_of_type_.push_back(entry->second);
    }
    routes_.push_back({.name = name_of_type_[graph.type[graph.root]]});
  }

  uint32_t extend(uint32_t from, TypeId type) {
    const uint32_t name = name_of_type_[type];
    const auto [entry, added] = children_.try_emplace(uint64_t{from} << 32 | name, routes_.size());
    if (!added) return entry->second;
    if (const auto earlier = start_of_cycle(from, name)) return entry->second = *earlier;
    routes_.push_back({from, name, graph_.types[type].is_root() ? entry->second : routes_[from].root});
    return entry->second;
  }

  std::vector<Route>& all() { return routes_; }

  std::vector<Path::Step> steps(uint32_t route) const {
    std::vector<Path::Step> steps;
    const auto add = [&](uint32_t at) {
      steps.push_back({named_types_[routes_[at].name]->without_suffix(), routes_[at].repeats});
    };
    for (; route != 0 && steps.size() < kMaxSteps; route = routes_[route].parent) add(route);
    if (route != 0) {
      if (routes_[route].root != route) steps.push_back({.type = {std::string(kCut)}});
      add(routes_[route].root);
    }
    std::ranges::reverse(steps);
    if (!steps.empty()) mark_internals(steps);
    return steps;
  }

 private:
  // A list or a tree would otherwise give a route for each depth. A type that only comes up twice, as an
  // Object[] does, is no cycle: the types since then must have come once before too.
  std::optional<uint32_t> start_of_cycle(uint32_t from, uint32_t name) {
    std::vector<uint32_t> way;
    for (uint32_t at = from; at != 0 && way.size() < 2 * kLongestCycle; at = routes_[at].parent)
      way.push_back(at);
    const auto name_at = [&](size_t back) { return back == 0 ? name : routes_[way[back - 1]].name; };
    for (size_t length = 1; 2 * length - 1 <= way.size(); ++length) {
      size_t equal = 0;
      while (equal < length && name_at(equal) == name_at(equal + length)) ++equal;
      if (equal < length) continue;
      routes_[way[length - 1]].repeats = true;
      return way[length - 1];
    }
    return std::nullopt;
  }

  const Graph& graph_;
  std::vector<const Type*> named_types_;  // by name: the first that has it
  std::vector<uint32_t> name_of_type_;
  std::vector<Route> routes_;
  std::unordered_map<uint64_t, uint32_t> children_;
};

// By node; kNoNode where no root leads. The nodes that stand for roots add nothing to a path's length, and of
// equally short paths one from a named root wins.
std::vector<uint32_t> follow_references(const Graph& graph, Routes& routes) {
  const auto type_of = [&](NodeId node) -> const Type& { return graph.types[graph.type[node]]; };
  std::vector<uint32_t> route_of(graph.nodes(), kNoNode);
  std::vector<NodeId> queue;
  queue.reserve(graph.nodes());
  queue.push_back(graph.root);
  route_of[graph.root] = 0;
  const auto spread = [&](const auto& admits) {
    for (size_t next = 0; next < queue.size(); ++next) {
      for (const NodeId child : graph.children(queue[next])) {
        if (route_of[child] != kNoNode || !admits(child)) continue;
        route_of[child] = routes.extend(route_of[queue[next]], graph.type[child]);
        queue.push_back(child);
      }
    }
  };
  spread([&](NodeId node) { return type_of(node).is_root(); });
  std::ranges::stable_partition(queue, [&](NodeId node) { return type_of(node).role == Role::named_root; });
  spread([](NodeId) { return true; });
  return route_of;
}

}  // namespace

Result<Paths> find_paths(const Graph& graph, std::string_view wanted) {
  const std::vector<bool> chosen = match_types(graph, trim(wanted));
  std::set<std::string> names;
  for (TypeId type = 0; type < chosen.size(); ++type)
    if (chosen[type]) names.emplace(graph.types[type].base_name());
  if (names.empty()) return fail("the heap has no object whose type is or contains '{}'", wanted);

  Routes routes(graph);
  const std::vector<uint32_t> route_of = follow_references(graph, routes);

  Paths found{.types = {names.begin(), names.end()}};
  for (NodeId node = 0; node < graph.nodes(); ++node) {
    if (!chosen[graph.type[node]]) continue;
    if (route_of[node] == kNoNode) {
      ++found.unreachable;
      continue;
    }
    Routes::Route& route = routes.all()[route_of[node]];
    ++route.count;
    route.bytes += static_cast<int64_t>(graph.size[node]);
  }
  for (uint32_t id = 0; id < routes.all().size(); ++id) {
    const Routes::Route& route = routes.all()[id];
    if (route.count > 0) found.paths.push_back({routes.steps(id), route.count, route.bytes});
  }
  std::ranges::stable_sort(found.paths, std::greater(), &Path::count);
  return found;
}

}  // namespace hotprobe::heap
