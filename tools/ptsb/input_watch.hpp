// Inputs are mapped, not copied, so another program can change them under us. A library leaves
// signals to its host, and for the command that is this file.
#pragma once

#include <string>

#include "command.hpp"

namespace ptsb::cli {

// From now on, reading a mapped file that has been truncated ends the program with Status::failed
// and a message. No output file or folder is left.
void fail_cleanly_on_truncation();

// Notes the state of the recording at `path`, which is about to be read.
void watch_recording(const std::string& path);
bool is_watched_recording(const std::string& path);
// Says so, and gives true, if it has been written to since.
bool report_changed_recording();

}  // namespace ptsb::cli
