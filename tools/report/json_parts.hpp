// The members that all JSON output shares. Each function adds to an open object.
#pragma once

#include "sideband/symbols.hpp"
#include "support/json.hpp"

namespace ptsb::report {

using pevent::support::Json;

Json& add_thread(Json& json, const Thread& thread);
Json& add_place(Json& json, const Place& place);
Json& add_cause(Json& json, const Gap& gap);
Json& add_gap(Json& json, const Gap& gap);
Json& add_event(Json& json, const Event& event);
Json& add_source(Json& json, const std::vector<SourceLine>& lines);
// Whole lines.
std::string gap_json(const Gap& gap);
std::string doubt_json(const Place& place, Doubt doubt);
// A JSON string, quotes included.
std::string json_string(std::string_view text);

}  // namespace ptsb::report
