// The route templates of a web application, for a request of which only the path is known.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "profile/recording.h"

namespace hotprobe::profile {

Labels labels_of_route(std::string method, std::string route);

class Routes {
 public:
  // An application may make its routes only for its first request. So `find` is asked at the first lookup,
  // and again, ever more seldom, when a path fits none.
  using Finder = std::function<std::vector<std::string>()>;
  explicit Routes(Finder find = {}) : find_(std::move(find)) {}

  // "/orders/{id:int}", "/files/{*rest}". The method may be empty.
  void add(const std::string& route, const std::string& method = "");
  bool has(const std::string& route) const { return routes_.contains(route); }

  // The one that fits with the most literals; none if two fit equally well. `parameters` are those that the
  // application has given values, in lower case, where that is known.
  std::optional<std::string> route_for(std::string_view path,
                                       const std::set<std::string>* parameters = nullptr);
  // Empty unless it has come with exactly one.
  std::string only_method_of(const std::string& route) const;

 private:
  struct Segment {
    enum class Kind : uint8_t { literal, parameter, optional, rest };
    Kind kind = Kind::literal;
    std::string text;             // in lower case; of a parameter, its name
    std::string_view alphabet{};  // of the values that its constraint allows; empty for any
  };
  struct Route {
    std::vector<Segment> segments;
    std::set<std::string> methods;
  };

  static Segment parse_segment(std::string_view text);
  // The number of its literals, and then of its constraints, if it fits.
  using Fit = std::optional<std::pair<size_t, size_t>>;
  static Fit fit(const Route& route, std::string_view lower_path, const std::set<std::string>* parameters);
  bool look_for_more();

  std::map<std::string, Route> routes_;
  Finder find_;
  int64_t pause_ns_ = 0;
  Deadline next_look_ = Deadline::after(0);
};

}  // namespace hotprobe::profile
