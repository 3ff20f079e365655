#include "profile/routes.h"

#include <utility>

#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr size_t kMaxRoutes = 5000;
constexpr size_t kMaxMethodsOfRoute = 2;

}  // namespace

// One that mixes text and parameters, as "{name}.json" does, counts as its first parameter.
Routes::Segment Routes::parse_segment(std::string_view text) {
  const size_t open = text.find('{');
  if (open == npos) return {Segment::Kind::literal, to_lower(text)};
  std::string_view name = text.substr(open + 1);
  Segment::Kind kind =
      text.ends_with("?}") || text.contains('=') ? Segment::Kind::optional : Segment::Kind::parameter;
  for (; name.starts_with('*'); name.remove_prefix(1)) kind = Segment::Kind::rest;
  return {kind, to_lower(name.substr(0, name.find_first_of(":=?}")))};
}

void Routes::add(const std::string& route, const std::string& method) {
  if (routes_.size() >= kMaxRoutes && !routes_.contains(route)) return;
  const auto [entry, is_new] = routes_.try_emplace(route);
  if (!method.empty() && entry->second.methods.size() < kMaxMethodsOfRoute)
    entry->second.methods.insert(method);
  if (!is_new) return;
  for (const std::string_view segment : split(route, '/')) {
    if (!segment.empty()) entry->second.segments.push_back(parse_segment(segment));
  }
}

std::optional<size_t> Routes::fit(const Route& route, std::string_view lower_path,
                                  const std::set<std::string>* parameters) {
  size_t literals = 0;
  if (lower_path.starts_with('/')) lower_path.remove_prefix(1);
  for (const auto& [kind, text] : route.segments) {
    const std::string_view part =
        kind == Segment::Kind::rest ? std::exchange(lower_path, "") : take_until(lower_path, '/');
    const bool has_value = parameters == nullptr || parameters->contains(text);
    const bool fits = kind == Segment::Kind::literal ? part == text
                      : part.empty()                 ? kind != Segment::Kind::parameter
                                                     : has_value;
    if (!fits) return std::nullopt;
    if (kind == Segment::Kind::literal) ++literals;
  }
  return lower_path.empty() ? std::optional(literals) : std::nullopt;
}

// As in routing itself, a literal goes before a parameter.
std::optional<std::string> Routes::only_route_for(std::string_view path) const {
  const std::string lower_path = to_lower(path);
  std::optional<std::string> best;
  std::optional<size_t> most_literals;
  for (const auto& [name, route] : routes_) {
    const std::optional<size_t> literals = fit(route, lower_path, nullptr);
    if (!literals || literals < most_literals) continue;
    best = literals == most_literals ? std::nullopt : std::optional(name);
    most_literals = literals;
  }
  return best;
}

std::optional<std::string> Routes::route_for(std::string_view path,
                                             const std::set<std::string>& parameters) const {
  const std::string lower_path = to_lower(path);
  std::optional<std::string> best;
  std::optional<size_t> most_literals;
  for (const auto& [name, route] : routes_) {
    const std::optional<size_t> literals = fit(route, lower_path, &parameters);
    if (literals <= most_literals) continue;
    most_literals = literals;
    best = name;
  }
  return best;
}

std::string Routes::only_method_of(const std::string& route) const {
  const auto found = routes_.find(route);
  return found != routes_.end() && found->second.methods.size() == 1 ? *found->second.methods.begin() : "";
}

}  // namespace hotprobe::profile
