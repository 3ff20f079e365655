// The JSON that docs/openapi.json describes.
#pragma once

#include "analysis/diff.h"
#include "profile/units.h"
#include "server/access.h"
#include "server/ingest.h"
#include "server/queries.h"
#include "server/ranking.h"

namespace hotprobe::server {

std::string problem_json(const Problem& problem);
std::string receipt_json(const std::string& service, const Receipt& receipt);
std::string session_json(const Rights& rights, bool open);
std::string processes_json(const std::vector<Series>& series);
std::string chart_json(const Chart& chart);
std::string removal_json(uint64_t profiles);
std::string ranking_json(std::span<const Rank> ranks);
std::string traces_json(std::span<const TracePlace> places);
std::string marks_json(const std::set<Mark>& marks);
std::string profile_json(const std::string& service, const Merged& merged, analysis::FrameRules rules,
                         profile::Event event);
std::string diff_json(analysis::Diff diff, profile::Event event, profile::Unit unit);

}  // namespace hotprobe::server
