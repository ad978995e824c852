// The thread and the code of an event that lies in no segment, as in trace without branches.
#pragma once

#include "walk/code_view.hpp"

namespace ptsb::flow {

// The slice of the one traced thread that may have had the CPU during `when`, or null.
// `in_user_code` leaves out the time around a context switch.
const Slice* only_slice_during(const Schedule& schedule, const Interval& when, bool in_user_code);

// Nothing if the code at `address` may have changed during `when`.
std::optional<CodeView> code_during(const Timeline& timeline, const ThreadLife& thread,
                                    const Interval& when, Address address);

}  // namespace ptsb::flow
