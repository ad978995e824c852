// The BPF_PROG_INFO section, to values and back.
#pragma once

#include <vector>

#include "pevent/features.hpp"
#include "record/decoder.hpp"
#include "record/encoder.hpp"

namespace pevent {

// A program whose arrays do not fit is kept without functions, and fails `in` after the rest is
// read.
void read_bpf_programs(Decoder& in, std::vector<Features::BpfProgram>& programs);
void write_bpf_programs(Encoder& out, const std::vector<Features::BpfProgram>& programs);

}  // namespace pevent
