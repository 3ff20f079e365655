#pragma once

#include <memory>

#include "dotnet/events/extension.h"
#include "profile/routes.h"

namespace hotprobe::dotnet::requests {

// Puts the happenings of each request together, as the spans of profile/request_spans.h. `routes` are those
// that the application is known to have; others are rebuilt from a request's path and values.
std::unique_ptr<events::Extension> make_request_events(profile::Routes routes);

}  // namespace hotprobe::dotnet::requests
