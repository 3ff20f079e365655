// The route by which an application serves a request.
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
  // The user's templates go before all that is read.
  explicit RouteFinder(std::span<const std::string> templates = {});

  // Empty unless the stack is where the application has decided. The stack has calls.
  std::string read(const Stack& stack, const Endpoint& asked, Memory& memory, const Layout& layout,
                   const Interpreter& interpreter);
  // For a request that no sample has met there: the one that fits among those that the application is known
  // to have. An application goes by its entry script, since a pool can serve several; without one, any will
  // do.
  std::string guess(const std::string& script, const Endpoint& asked);

 private:
  struct Application {
    profile::Routes routes;
    bool is_listed = false;
    std::set<std::string> actions;  // routes that go by the query
    std::map<std::string, std::string>
        met;  // by path and action, for those that fit no template; empty if they differ
  };

  Application& application_of(const std::string& script);
  std::string read_framework_route(const Stack& stack, const Endpoint& asked, Memory& memory,
                                   const Layout& layout, const Interpreter& interpreter);
  static std::string guess_in(Application& application, const Endpoint& asked);

  Snapshot snapshot_;
  profile::Routes given_;
  std::map<std::string, Application> applications_;
};

}  // namespace hotprobe::php
