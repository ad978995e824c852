// Cuts a segment in which thread or code may change, so that each part can be placed by itself.
#pragma once

#include "flow/scan/scan.hpp"

namespace ptsb::flow {

// Appends the parts. One ends at each known address, and at the last branch before each stamp.
void split_segment(const Scan& scan, const Segment& segment, std::vector<Segment>& parts);

}  // namespace ptsb::flow
