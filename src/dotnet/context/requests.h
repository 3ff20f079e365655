// What Kestrel's objects and a thread's execution context say of a request.
#pragma once

#include "dotnet/objects/code_finder.h"
#include "profile/routes.h"

namespace hotprobe::dotnet::context {

// "/orders/{id}", of a RouteEndpoint; else empty. A conventional route gets its controller and action.
std::string route_of(const objects::Object& endpoint);

// What flows with a thread's work from await to await.
struct Ambient {
  std::vector<profile::Context> contexts;  // the outermost first
  std::string path;                        // of a request that is not over; only where something logs

  static Ambient of(const objects::Object& thread);
};

// All that it is given must outlive it.
class Requests {
 public:
  struct Endpoint {
    profile::Labels labels;  // empty between two requests
    std::string lambda;      // the name of its handler, if that has none in the source

    std::string name() const;  // "GET /orders/{id}"; empty without labels
    // Calls the lambda by that name.
    void name_handler(std::vector<profile::FrameRef>& frames, profile::RecordingBuilder& builder) const;
  };

  Requests(objects::Clr& clr, objects::CodeFinder& code, const target::Process& process);

  Endpoint endpoint_of(const objects::Object& protocol);
  // For work that nothing awaits yet. Empty unless the routes leave no doubt.
  profile::Labels labels_for(std::string_view path);

 private:
  struct Handler {
    std::string lambda;
    bool is_known = false;
    Deadline next_try = Deadline::after(0);
  };

  const std::string& lambda_of(const objects::Object& endpoint, const std::string& name);
  std::optional<Code> find_handler(const objects::Object& endpoint);

  objects::Clr& clr_;
  objects::CodeFinder& code_;
  profile::Routes routes_;
  std::map<std::string, Handler> handlers_;  // by method and route
};

}  // namespace hotprobe::dotnet::context
