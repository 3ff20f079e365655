// The route templates of a web application, for a request of which only the path is known.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace hotprobe::profile {

class Routes {
 public:
  // "/orders/{id:int}", "/files/{*rest}". The method may be empty.
  void add(const std::string& route, const std::string& method = "");

  // The one that fits with the most literals; none if two fit equally well.
  std::optional<std::string> only_route_for(std::string_view path) const;
  // For a request that the application has routed, and has given values for these parameters.
  std::optional<std::string> route_for(std::string_view path, const std::set<std::string>& parameters) const;
  // Empty unless it has come with exactly one.
  std::string only_method_of(const std::string& route) const;

 private:
  struct Segment {
    enum class Kind : uint8_t { literal, parameter, optional, rest };
    Kind kind = Kind::literal;
    std::string text;  // in lower case; of a parameter, its name
  };
  struct Route {
    std::vector<Segment> segments;
    std::set<std::string> methods;
  };

  static Segment parse_segment(std::string_view text);
  // The number of its literals, if it fits.
  static std::optional<size_t> fit(const Route& route, std::string_view lower_path,
                                   const std::set<std::string>* parameters);

  std::map<std::string, Route> routes_;
};

}  // namespace hotprobe::profile
