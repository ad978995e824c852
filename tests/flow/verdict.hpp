// Holds decoded flow against a story's: it must be exact, or marked.
#pragma once

#include "decoded.hpp"

namespace ptsb::test {

// Empty if all is well, and else the first fault. A mark is a gap or uncertain flow.
//
// - On each CPU, the flow between two marks ran there without a break, in the threads named.
// - In each thread, and each CPU's idle task, it is the same. But a mark that does not know its
//   thread may stand for any thread's flow on its CPU.
// - Nothing is missing before the first mark or after the last, except what was overwritten.
std::string first_fault(const Decoded& decoded, const synth::Output& output);
// The same, but a file that is cut short cannot tell who ran after its end.
std::string first_fault_before_cut(const Decoded& decoded, const synth::Output& output);

}  // namespace ptsb::test
