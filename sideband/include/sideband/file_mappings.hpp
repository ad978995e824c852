// The mappings of an ELF file, a raw image or a saved /proc/PID/maps, for a RecordingBuilder.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sideband/recording_builder.hpp"

namespace ptsb {

// One for each loadable segment, executable or not. The lowest segment lies at `base`, which by
// default is the address that it was linked for.
PTSB_EXPORT pevent::Result<std::vector<CodeMapping>> elf_mappings(const std::string& path,
                                                                  std::optional<Address> base = {});

// The file's bytes from offset `from` lie at `base`. They end at offset `to`, or with the file.
PTSB_EXPORT pevent::Result<CodeMapping> raw_mapping(const std::string& path, Address base,
                                                    std::uint64_t from = 0,
                                                    std::uint64_t to = UINT64_MAX);

// The executable ranges in the text of /proc/PID/maps. Their files are looked for as those of a
// perf.data are. `name` stands for the text in errors.
PTSB_EXPORT pevent::Result<std::vector<CodeMapping>> proc_mappings(std::string_view text,
                                                                   const std::string& name);

// Maps each in turn: for the kernel if it lies in the upper half of memory, and else for `pid`.
PTSB_EXPORT void map_all(RecordingBuilder& builder, const When& when, Pid pid,
                         std::span<const CodeMapping> mappings);

}  // namespace ptsb
