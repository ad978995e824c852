// The files that a story maps, and where they lie in the folder of its recording.
#pragma once

#include "pevent/features.hpp"
#include "synth/memory.hpp"

namespace ptsb::synth {

inline constexpr std::string_view vdso_name = "[vdso]";

struct File {
  std::shared_ptr<const Code> content;  // null if the story never says
  std::uint64_t code_offset = 0;        // of the story's code in `content`
  std::uint64_t code_size = 0;
  Code build_id{};
};

struct LoadedBpf {
  std::uint32_t id = 0;
  BpfProgram program;
};

using FileTree = std::map<std::string, std::shared_ptr<const Code>>;

class Files {
 public:
  File add(const Mapping& mapping);
  void add_kernel_code(const Mapping& mapping, const std::string& module);
  void add_unmapped(const std::string& path, Code content);
  void add_bpf_info(const LoadedBpf& loaded) { bpf_info_.push_back(loaded); }
  void add_to_kcore(const BpfProgram& program) { bpf_in_kcore_.push_back(program); }
  void clear_bpf_in_kcore() { bpf_in_kcore_.clear(); }

  // These point into the Files.
  [[nodiscard]] std::vector<pevent::BuildId> build_ids() const;
  [[nodiscard]] std::vector<pevent::Features::BpfProgram> bpf_programs() const;
  [[nodiscard]] FileTree tree() const;

 private:
  void save(const std::string& path, const Mapping& mapping, const File& file);

  std::map<std::string, File, std::less<>> latest_;  // by name
  std::map<std::string, Code> first_build_ids_;      // by the name that perf lists them under
  FileTree sysroot_;
  Memory kernel_;  // as it is before any patch
  std::string kallsyms_, modules_;
  std::vector<LoadedBpf> bpf_info_;
  std::vector<BpfProgram> bpf_in_kcore_;
};

// Below a recording's folder.
inline constexpr const char* perf_data_name = "/perf.data";
std::string vdso_path(unsigned bits);
// Empty for memory that no file backs, and for a name that would lead out of the sysroot.
std::string sysroot_path(const Mapping& mapping);

}  // namespace ptsb::synth
