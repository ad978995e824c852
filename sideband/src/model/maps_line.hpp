// Reads the text of /proc/PID/maps.
#pragma once

#include <optional>
#include <string>

#include "model/mapping.hpp"

namespace ptsb::model {

// "BEGIN-END r-xp OFFSET MAJOR:MINOR INODE NAME"
std::optional<Origin> parse_maps_line(const std::string& line);

}  // namespace ptsb::model
