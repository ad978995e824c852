// Turns the values that several C functions share from C into C++, and back.
#pragma once

#include "c/handles.hpp"
#include "ptsb-analysis.h"
#include "sideband/call_stacks.hpp"
#include "sideband/flow.hpp"

namespace ptsb::c {

// `options` may be null.
FlowOptions options_of(const ptsb_flow_options* options);
CodePoint point_of(const ptsb_point& point);

ptsb_point to_c(const CodePoint& point);
ptsb_frame to_c(const Frame& frame);
ptsb_completeness to_c(const Completeness& completeness);
// Fills `completeness`, unless that is null, when it is given a finished flow.
std::function<void(const Flow&)> reports_to(ptsb_completeness* completeness);

// The names of enumerators are string literals.
template <class Enum>
const char* c_name(Enum value) {
  return name(value).data();
}
inline const char* c_doubt(Doubt doubt) { return doubt != Doubt::none ? c_name(doubt) : nullptr; }
constexpr std::uint32_t flag_if(bool is_set, std::uint32_t flag) { return is_set ? flag : 0; }

// Whether the caller's struct can be filled.
inline bool is_fillable(const void* gated) {
  return gated != nullptr && plugin::size_member(gated) >= sizeof(std::size_t);
}

}  // namespace ptsb::c
