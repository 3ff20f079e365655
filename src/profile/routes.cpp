#include "profile/routes.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text.h"

namespace hotprobe::profile {
namespace {

constexpr size_t kMaxRoutes = 5000;
constexpr size_t kMaxMethodsOfRoute = 2;
constexpr std::string_view kGuidAlphabet = "-0123456789abcdef(){}";
// For a constraint that looks at the headers, so that no path alone meets it.
constexpr std::string_view kNoAlphabet = "/";
constexpr size_t kDigitsOfGuid = 32;
constexpr int64_t kFirstPauseNs = 100 * kMillisecond;
constexpr int64_t kLongestPauseNs = 600 * kSecond;

}  // namespace

Labels labels_of_route(std::string method, std::string route) {
  return {{kMethodLabel, std::move(method)}, {kPathLabel, std::move(route)}, {kRoutedLabel, "true"}};
}

// One that mixes text and parameters, as "{name}.json" does, counts as its first parameter.
Routes::Segment Routes::parse_segment(std::string_view text) {
  const size_t open = text.find('{');
  if (open == npos) return {Segment::Kind::literal, to_lower(text)};
  std::string_view name = text.substr(open + 1);
  Segment::Kind kind =
      text.ends_with("?}") || text.contains('=') ? Segment::Kind::optional : Segment::Kind::parameter;
  for (; name.starts_with('*'); name.remove_prefix(1)) kind = Segment::Kind::rest;
  Segment segment{kind, to_lower(name.substr(0, name.find_first_of(":=?}")))};
  if (open != 0 || text.find('}') + 1 != text.size()) return segment;
  for (const std::string_view constraint :
       split(name.substr(0, name.find_first_of("=?}")), ':') | std::views::drop(1)) {
    if (constraint == "int" || constraint == "long") segment.alphabet = "-0123456789";
    if (constraint == "guid") segment.alphabet = kGuidAlphabet;
    if (constraint == "grpcunimplemented") segment.alphabet = kNoAlphabet;
  }
  return segment;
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

Routes::Fit Routes::fit(const Route& route, std::string_view lower_path,
                        const std::set<std::string>* parameters) {
  size_t literals = 0, constraints = 0;
  if (lower_path.starts_with('/')) lower_path.remove_prefix(1);
  for (const auto& [kind, text, alphabet] : route.segments) {
    const std::string_view part =
        kind == Segment::Kind::rest ? std::exchange(lower_path, "") : take_until(lower_path, '/');
    if (kind == Segment::Kind::literal) {
      if (part != text) return std::nullopt;
      ++literals;
    } else if (part.empty()) {
      if (kind == Segment::Kind::parameter) return std::nullopt;
    } else if (parameters != nullptr && !parameters->contains(text)) {
      return std::nullopt;
    } else if (alphabet == kNoAlphabet) {
      if (parameters == nullptr) return std::nullopt;
    } else if (!alphabet.empty()) {
      if (part.find_first_not_of(alphabet) != npos ||
          (alphabet == kGuidAlphabet) != (part.size() >= kDigitsOfGuid))
        return std::nullopt;
      ++constraints;
    }
  }
  return lower_path.empty() ? Fit({literals, constraints}) : std::nullopt;
}

bool Routes::look_for_more() {
  if (!find_ || !next_look_.passed()) return false;
  const size_t before = routes_.size();
  for (const std::string& route : find_()) add(route);
  pause_ns_ = std::clamp(4 * pause_ns_, kFirstPauseNs, kLongestPauseNs);
  next_look_ = Deadline::after(pause_ns_);
  return routes_.size() > before;
}

// As in routing itself, a literal goes before a parameter.
std::optional<std::string> Routes::route_for(std::string_view path, const std::set<std::string>* parameters) {
  if (pause_ns_ == 0) look_for_more();
  const std::string lower_path = to_lower(path);
  std::optional<std::string> best;
  Fit best_fit;
  for (const auto& [name, route] : routes_) {
    const Fit found = fit(route, lower_path, parameters);
    if (!found || found < best_fit) continue;
    best = found == best_fit ? std::nullopt : std::optional(name);
    best_fit = found;
  }
  return !best_fit && look_for_more() ? route_for(path, parameters) : best;
}

std::string Routes::only_method_of(const std::string& route) const {
  const auto found = routes_.find(route);
  return found != routes_.end() && found->second.methods.size() == 1 ? *found->second.methods.begin() : "";
}

}  // namespace hotprobe::profile
