// The route by which Laravel or Symfony serves a request.
#pragma once

#include <map>

#include "php/values.h"
#include "profile/routes.h"

namespace hotprobe::php {

// "/orders/{id}", from "/orders/12" and the values that routing has taken from it.
std::string rebuild_route(std::string_view path,
                          std::span<const std::pair<std::string, std::string>> parameters);

class RouteFinder {
 public:
  // What was read for one thread's latest request.
  struct Memo {
    Endpoint request;
    std::string route;
  };

  // Empty if there is none. It is read where the stack is in a router. A sample from before or after that
  // gets the one that fits its path, among those that the application is known to have.
  std::string route_of(const Stack& stack, Memory& memory, const Layout& layout, Memo& memo);

 private:
  struct Application {
    profile::Routes routes;
    bool is_listed = false;
  };

  Snapshot snapshot_;
  std::map<std::string, Application> applications_;  // by entry script, since a pool can serve several
};

}  // namespace hotprobe::php
