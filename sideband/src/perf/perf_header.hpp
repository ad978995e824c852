// Reads from a perf.data header what decoding needs: the processor, the PT settings, what was
// recorded, and the facts that help to find code.
#pragma once

#include "pevent/reader.hpp"
#include "recording/perf_input.hpp"

namespace ptsb::flow {

pt_config processor_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info);
TraceSettings trace_settings_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info);
Coverage coverage_in(const pevent::Reader& reader, const pevent::IntelPtInfo& info);
// `path` is the one that the reader opened.
code::RecordedFacts code_facts_in(const pevent::Reader& reader, const std::string& path);

}  // namespace ptsb::flow
