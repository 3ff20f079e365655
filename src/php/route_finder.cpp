#include "php/route_finder.h"

#include <algorithm>

#include "base/text.h"
#include "net/http.h"

namespace hotprobe::php {
namespace {

constexpr size_t kMaxApplications = 64;
constexpr size_t kMaxSegmentsOfBase = 3;

const Call* outermost_call(const Stack& stack, std::string_view type, std::string_view method) {
  const auto found = std::ranges::find_if(stack.calls, [&](const Call& call) {
    return call.function->name == method && call.function->class_name == type;
  });
  return found != stack.calls.end() ? &*found : nullptr;
}

std::string laravel_uri(const Value& route) {
  const std::string uri = route["uri"].text();
  return uri.empty() || uri.starts_with('/') ? uri : '/' + uri;
}

// Routes that have been cached are arrays with the same keys.
std::vector<std::string> list_laravel_routes(const Value& router) {
  std::vector<std::string> routes;
  for (const char* list : {"allRoutes", "attributes"}) {
    for (const auto& [name, route] : router["routes"][list].entries()) routes.push_back(laravel_uri(route));
  }
  std::erase(routes, "");
  return routes;
}

// A request keeps only its route's name, and the values.
std::string symfony_route(const Value& request) {
  const Value given = request["attributes"]["parameters"]["_route_params"];
  const std::string encoded = request["pathInfo"].text();
  const auto path = net::percent_decode(encoded);
  if (given.type() != Type::array || encoded.empty() || !path) return "";
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const auto& [name, value] : given.entries()) parameters.emplace_back(name, value.text());
  return valid_utf8(rebuild_route(*path, parameters));
}

// What comes before the route in that path, as for an application in a folder. Nothing if it does not fit:
// the request may have ended since its path was read.
std::optional<std::string> base_of(std::string_view path, const std::string& route) {
  profile::Routes alone;
  alone.add(route);
  for (size_t start = 0, skipped = 0; start <= path.size() && skipped <= kMaxSegmentsOfBase; ++skipped) {
    if (alone.route_for(path.substr(start))) return std::string(path.substr(0, start));
    start = std::min(path.find('/', start + 1), std::max(path.size(), start + 1));
  }
  return std::nullopt;
}

}  // namespace

// The values come in the order of the path, followed by defaults that are not in it.
std::string rebuild_route(std::string_view path,
                          std::span<const std::pair<std::string, std::string>> parameters) {
  std::string route = std::string(path) + '/';
  std::string taken(route.size(), ' ');
  for (const auto& [name, value] : parameters) {
    const auto find_free = [&](const std::string& text, size_t margin) {
      size_t at = route.find(text);
      while (at != npos && taken.substr(at + margin, value.size()).contains('x'))
        at = route.find(text, at + 1);
      return at == npos ? npos : at + margin;
    };
    size_t at = value.empty() ? npos : find_free('/' + value + '/', 1);
    if (at == npos && !value.empty()) at = find_free(value, 0);
    if (at == npos) continue;
    route.replace(at, value.size(), '{' + name + '}');
    taken.replace(at, value.size(), name.size() + 2, 'x');
  }
  if (route.ends_with('/')) route.pop_back();
  return route;
}

std::string RouteFinder::route_of(const Stack& stack, Memory& memory, const Layout& layout, Memo& memo) {
  if (stack.endpoint.method.empty()) return "";
  if (stack.endpoint == memo.request) return memo.route;
  if (stack.calls.empty()) return "";
  const std::string& script = stack.calls.front().function->file;
  const Call* laravel = outermost_call(stack, "Illuminate\\Routing\\Router", "runRoute");
  const Call* symfony =
      laravel != nullptr ? nullptr
                         : outermost_call(stack, "Symfony\\Component\\HttpKernel\\HttpKernel", "handleRaw");
  snapshot_.begin(memory);
  const std::string route =
      laravel != nullptr   ? laravel_uri(Value::argument_of(snapshot_, layout, *laravel, 1))
      : symfony != nullptr ? symfony_route(Value::argument_of(snapshot_, layout, *symfony, 0))
                           : "";
  const auto base = route.empty() ? std::nullopt : base_of(stack.endpoint.path, route);
  if (!base) {
    const auto known = applications_.find(script);
    return known != applications_.end() ? known->second.routes.route_for(stack.endpoint.path).value_or("")
                                        : "";
  }

  if (applications_.size() >= kMaxApplications && !applications_.contains(script)) applications_.clear();
  Application& application = applications_[script];
  application.routes.add(*base + route);
  if (laravel != nullptr && !application.is_listed) {
    for (const std::string& other : list_laravel_routes(Value::this_of(snapshot_, layout, *laravel)))
      application.routes.add(*base + other);
    application.is_listed = true;
  }
  memo = {stack.endpoint, *base + route};
  return memo.route;
}

}  // namespace hotprobe::php
