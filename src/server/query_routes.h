// The routes that read profiles.
#pragma once

#include "server/parameters.h"
#include "server/queries.h"

namespace hotprobe::server {

net::Response json_response(std::string body);

Outcome<net::Response> get_services(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_processes(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_chart(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_ranking(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_traces(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_marks(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_profile(Parameters& parameters, Queries& queries);
Outcome<net::Response> get_diff(Parameters& parameters, Queries& queries);

}  // namespace hotprobe::server
