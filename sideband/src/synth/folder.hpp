// Writes the folder of a synthetic recording, for its owner alone. Failures throw.
#pragma once

#include <string>

#include "pevent/types.hpp"
#include "synth/files.hpp"

namespace ptsb::synth {

// Makes the folder. Refuses one with a perf.data that is not from an earlier synthetic recording.
void claim_folder(const std::string& folder);
// The same, but it also refuses a sysroot or an expected.txt that is not from a synthetic
// recording.
void claim_folder_and_sysroot(const std::string& folder);

void write_file(const std::string& path, pevent::Bytes content);
void write_tree(const std::string& folder, const FileTree& tree);

}  // namespace ptsb::synth
