// A libipt-sb session for one buffer of a whole recording.
#pragma once

#include <memory>

#include "sideband/bare_records.hpp"

namespace ptsb::c {

// Adds and starts two plugins: one switches images where reconstruction would, and the other
// prints the records and warns of losses. Zero, or a negated pt_error_code.
int make_ready(pt_sb_session& session, const Recording& recording, std::uint32_t buffer,
               std::shared_ptr<const BareRecords> records);

}  // namespace ptsb::c
