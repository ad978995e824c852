// Gives the library's entry points the private contents of a Recording, so that each can pass a
// stage just what it needs.
#pragma once

#include <memory>
#include <span>

#include "code/code_finder.hpp"
#include "recording/buffer_trace.hpp"
#include "recording/record_log.hpp"
#include "sideband/recording.hpp"
#include "timeline/timeline.hpp"

namespace ptsb::flow {

// All of these live as long as the recording or a copy of it.
const Timeline& timeline_of(const Recording& recording);
const TraceConfig& config_of(const Recording& recording);
const code::CodeFinder& code_of(const Recording& recording);
// One for each of Recording::buffers().
std::span<const BufferTrace> traces_of(const Recording& recording);
// Whether records are missing at the end.
bool is_cut(const Recording& recording);

// Reads a perf.data's records again, and so throws pevent::Exception if it has changed. The log
// must not outlive the recording.
std::shared_ptr<const RecordLog> read_log(const Recording& recording);

}  // namespace ptsb::flow
