// Sets up a libipt-sb session for one buffer of an open recording. A caller with its own libipt
// decoder then gets the same threads and code as Flow does.
#pragma once

#include <memory>

#include "sideband/bare_records.hpp"

namespace ptsb::c {

// Adds and starts two plugins. One switches images where placement says so, and the other prints
// the records and warns of losses. Returns zero, or a negated pt_error_code.
int make_ready(pt_sb_session& session, const Recording& recording, std::uint32_t buffer,
               std::shared_ptr<const BareRecords> records);

}  // namespace ptsb::c
