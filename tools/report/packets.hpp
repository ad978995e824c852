// A recording's Intel PT packets, one a line, as ptdump lists them.
#pragma once

#include <functional>
#include <string>

#include "sideband/flow.hpp"

namespace ptsb::report {

// Lists the buffers and the times that `selection` selects. Returns a sentence for each stretch of
// bytes that are no packets.
std::vector<std::string> list_packets(const Recording& recording, const FlowOptions& selection,
                                      bool json,
                                      const std::function<void(std::string_view)>& write);

}  // namespace ptsb::report
