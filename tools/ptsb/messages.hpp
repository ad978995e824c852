// What the commands say on standard error.
#pragma once

#include <string_view>

#include "command.hpp"
#include "pevent/reader.hpp"

namespace ptsb::cli {

// One line that starts with "ptsb: ", whatever bytes the names in it have.
void say(std::string_view message);

// Says what is wrong with the input. `more` is what the command itself found.
Status report_problems(const pevent::Reader& reader, const std::vector<pevent::Error>& more);

}  // namespace ptsb::cli
