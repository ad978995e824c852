#include "synth/files.hpp"

#include <cinttypes>

#include "synth/elf_image.hpp"
#include "synth/impossible.hpp"

namespace ptsb::synth {
namespace {

constexpr std::size_t max_build_id_size = 20;

std::string symbol_line(Address address, const std::string& name, const std::string& module) {
  char start[24];
  std::snprintf(start, sizeof start, "%016" PRIx64 " T ", raw(address));
  return start + name + (module.empty() ? "" : "\t[" + module + ']') + '\n';
}

std::shared_ptr<const Code> shared_text(std::string_view text) {
  return std::make_shared<const Code>(text.begin(), text.end());
}

}  // namespace

File Files::add(const Mapping& mapping) {
  if (mapping.bits != 32 && mapping.bits != 64) throw Impossible("code has 32 or 64 bits");
  if (mapping.build_id.size() > max_build_id_size) {
    throw Impossible("a build id has at most 20 bytes");
  }
  if (mapping.code.empty()) {
    const auto known = latest_.find(mapping.name);
    File file = known != latest_.end() ? known->second : File{};
    if (!mapping.build_id.empty()) file.build_id = mapping.build_id;
    return file;
  }

  const std::string path = sysroot_path(mapping);
  const bool wrapped =
      !path.empty() && !is_elf(mapping.code) &&
      (!mapping.build_id.empty() || !mapping.symbols.empty() || mapping.bits == 32);
  File file{.content = std::make_shared<const Code>(wrapped ? wrap_in_elf(mapping) : mapping.code),
            .code_offset = wrapped ? elf_code_offset : 0,
            .code_size = mapping.code.size(),
            .build_id = mapping.build_id.empty() ? read_build_id(mapping.code) : mapping.build_id};
  if (file.build_id.size() > max_build_id_size) file.build_id.clear();  // as the kernel does
  if (path.empty()) return file;
  if (!file.build_id.empty()) {
    const bool vdso32 = mapping.name == vdso_name && mapping.bits == 32;
    first_build_ids_.try_emplace(vdso32 ? "[vdso32]" : mapping.name, file.build_id);
  }
  if (mapping.saved) save(path, mapping, file);
  return latest_[mapping.name] = file;
}

void Files::save(const std::string& path, const Mapping& mapping, const File& file) {
  const bool differs = *sysroot_.try_emplace(path, file.content).first->second != *file.content;
  if (differs && file.build_id.empty()) {
    throw Impossible("other code was already mapped as " + pevent::support::escape(mapping.name) +
                     "; only a build id can tell two files of one name apart");
  }
  // perf looks for a vdso only in its build-id cache.
  const bool vdso = mapping.name == vdso_name;
  if ((differs || vdso) && !file.build_id.empty()) {
    const std::string id = pevent::support::hex(file.build_id);
    sysroot_["sysroot/.debug/.build-id/" + id.substr(0, 2) + '/' + id.substr(2) +
             (vdso ? "/vdso" : "/elf")] = file.content;
  }
}

void Files::add_kernel_code(const Mapping& mapping, const std::string& module) {
  const Address begin = mapping.address.value;
  if (!mapping.saved) return;
  kernel_.write(begin, mapping.code);
  if (module.empty()) {
    kallsyms_ += symbol_line(begin, "_text", {}) + symbol_line(begin, "_stext", {});
  } else {
    modules_ +=
        module + ' ' + std::to_string(mapping.code.size()) + " 0 - Live " + to_text(begin) + '\n';
  }
  for (const Symbol& symbol : mapping.symbols) {
    kallsyms_ += symbol_line(begin + symbol.offset, symbol.name, module);
  }
  if (module.empty()) kallsyms_ += symbol_line(begin + mapping.code.size(), "_etext", {});
}

void Files::add_unmapped(const std::string& path, Code content) {
  const std::string saved = sysroot_path({.name = path});
  if (saved.empty()) throw Impossible("no sysroot can hold " + pevent::support::escape(path));
  sysroot_[saved] = std::make_shared<const Code>(std::move(content));
}

std::vector<pevent::Features::BpfProgram> Files::bpf_programs() const {
  std::vector<pevent::Features::BpfProgram> all;
  for (const LoadedBpf& loaded : bpf_info_) {
    all.push_back({.id = loaded.id});
    for (const BpfFunction& function : loaded.program.functions)
      all.back().functions.push_back({function.address.value, function.code});
  }
  return all;
}

std::vector<pevent::BuildId> Files::build_ids() const {
  std::vector<pevent::BuildId> all;
  all.reserve(first_build_ids_.size());
  for (const auto& [name, id] : first_build_ids_) all.push_back({.id = id, .filename = name});
  return all;
}

FileTree Files::tree() const {
  FileTree tree = sysroot_;
  if (kernel_.regions().empty()) return tree;
  Memory kernel = kernel_;
  std::string kallsyms = kallsyms_;
  for (const BpfProgram& program : bpf_in_kcore_) {
    for (const BpfFunction& function : program.functions) {
      kernel.write(function.address.value, function.code);
      kallsyms += symbol_line(function.address.value, function.name, "bpf");
    }
  }
  const std::string folder = "sysroot/proc/";
  tree[folder + "kcore"] = std::make_shared<const Code>(make_kcore(kernel));
  tree[folder + "kallsyms"] = shared_text(kallsyms);
  tree[folder + "modules"] = shared_text(modules_);
  return tree;
}

std::string sysroot_path(const Mapping& mapping) {
  const std::string& name = mapping.name;
  if (name == vdso_name) return vdso_path(mapping.bits);
  if (!name.starts_with('/') || name.ends_with('/') || name.ends_with(" (deleted)")) return {};
  for (const char* prefix : {"//", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:"}) {
    if (name.starts_with(prefix)) return {};
  }
  if ((name + '/').find("/../") != std::string::npos) return {};
  return "sysroot" + name;
}

std::string vdso_path(unsigned bits) {
  return bits == 32 ? "sysroot/vdso/vdso-ia32.so" : "sysroot/vdso/vdso-x64.so";
}

}  // namespace ptsb::synth
