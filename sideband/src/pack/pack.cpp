#include "sideband/pack.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>
#include <stdexcept>
#include <vector>

#include "code/build_id.hpp"
#include "code/debug_files.hpp"
#include "code/jitdump.hpp"
#include "code/kallsyms.hpp"
#include "code/search_paths.hpp"
#include "file/damage_mark.hpp"
#include "pack/copy_rules.hpp"
#include "pack/pages_run.hpp"
#include "pevent/reader.hpp"
#include "recording/access.hpp"
#include "support/location.hpp"
#include "support/output_folder.hpp"
#include "symbols/source_lines.hpp"

namespace ptsb {
namespace {

using packing::PagesRun;
using pevent::support::MappedFile;

std::string kallsyms_text(const code::Kallsyms& symbols) {
  std::string text;
  for (const auto& symbol : symbols.all()) {
    text += fmt::format("{:016x} {} {}", raw(symbol.address), symbol.type, symbol.name);
    text += symbol.module.empty() ? "\n" : fmt::format("\t[{}]\n", symbol.module);
  }
  return text;
}

class Packer {
 public:
  Packer(const Recording& recording, const PagesRun& pages, const PackOptions& options)
      : finder_(flow::code_of(recording)),
        rules_(sysroots_of(recording)),
        pages_(pages),
        options_(options),
        folder_(options.folder) {}

  void add_recording(const pevent::Reader& reader) {
    if (reader.form() != pevent::Form::directory) {
      folder_.write("perf.data", reader.bytes());
      return;
    }
    if (!reader.kcore_dir().empty()) kernel_folder_ = "perf.data/kcore_dir/";
    folder_.write("perf.data/data", reader.bytes());
    // The user may have named the recording's folder, or the `data` file in it.
    std::filesystem::path source = std::filesystem::absolute(reader.name());
    if (!is_directory(source)) source = source.parent_path();
    const std::vector<std::string> names = pevent::support::read_folder(source).value();
    for (const std::string& name : names) {
      // Other files beside `data` are not part of the recording, and may be private.
      if (pevent::support::is_data_file_name(name))
        add_data_file(source, name, reader.byte_order());
    }
  }

  void add(const code::FoundFile& use) {
    const CodeFile::Kind kind = use.code.kind;
    has_kernel_ |= kind == CodeFile::Kind::kernel;
    if (kind == CodeFile::Kind::provided) {
      result_.refusals.push_back({use.code.name, "it comes from a code provider"});
    } else if (kind == CodeFile::Kind::core) {
      add_pages(*use.source, std::string("sysroot") + code::core_in_sysroot);
    } else if (kind == CodeFile::Kind::kernel && use.sysroot_path == code::kcore_in_sysroot) {
      add_pages(*use.source, kernel_folder_ + "kcore");
    } else if (!use.sysroot_path.empty() || use.proof == code::Proof::build_id) {
      const std::string objection = rules_.objection(use);
      if (!objection.empty()) return result_.refusals.push_back({use.source->path, objection});
      add_file(use);
    }
  }

  Packed finish(const std::set<Pid>& processes) {
    // Decoding needs the kernel's symbols to find __switch_to and to link modules.
    if (has_kernel_ && !finder_.kernel_symbols().all().empty()) {
      const std::string text = kallsyms_text(finder_.kernel_symbols());
      folder_.write(kernel_folder_ + "kallsyms", pevent::as_bytes(text));
      result_.copies.push_back({Packed::Copy::Kind::kernel_symbols});
    }
    if (const code::File* modules = has_kernel_ ? finder_.kernel_modules() : nullptr) {
      folder_.write(kernel_folder_ + "modules", modules->load_all());
      note_copy(*modules);
    }
    for (const Pid pid : processes) {
      if (const code::File* perf_map = finder_.perf_map(pid)) add_perf_map(pid, *perf_map);
    }
    folder_.add_folder("sysroot");
    folder_.commit();
    result_.files = packed_.size();
    result_.bytes = folder_.size();
    return std::move(result_);
  }

 private:
  void note_copy(const code::File& file) {
    result_.copies.push_back({Packed::Copy::Kind::file, file.path_on_disk()});
  }

  void add_data_file(const std::filesystem::path& source, const std::string& name,
                     pevent::ByteOrder order) {
    const auto inside = pevent::support::check_inside(source, name, "copy it in");
    const auto file = inside ? MappedFile::open(source / name, MappedFile::Store::temporary_file)
                             : inside.error();
    // An unreadable file is replaced by a mark of damage, so that the pack does not look whole.
    std::vector<std::uint8_t> mark;
    if (!file) {
      const pevent::Error loss{pevent::ErrorCode::io, name, {}, "could not be read when packed"};
      pevent::append(mark, pevent::DamageMark(loss, true).body(), {}, {.order = order}).value();
    }
    folder_.write("perf.data/" + name, file ? file->load_all() : Bytes(mark));
  }

  void add_perf_map(Pid pid, const code::File& file) {
    const std::string text = rules_.perf_map_text(file);
    if (!text.empty()) write_at(code::perf_map_in_sysroot(pid), file, pevent::as_bytes(text));
    if (text.empty() && !file.bytes.empty()) {
      result_.refusals.push_back({file.path, "it is no perf map"});
    }
  }

  void add_pages(const code::File& image, const std::string& name) {
    if (!packed_.insert(&image).second) return;
    folder_.write(name, pevent::as_bytes(pages_.extract(image)));
    result_.copies.push_back({Packed::Copy::Kind::pages_run, image.path});
  }

  void add_file(const code::FoundFile& use) {
    const code::File& file = *use.source;
    packed_.insert(&file);
    if (!use.inode_path.empty()) write_at(use.inode_path, file);
    if (!use.doubt_path.empty()) folder_.write("sysroot" + use.doubt_path, Bytes());
    // A forced file loses the " (deleted)" in its name, or it would be taken for the one that ran.
    const bool at_own_path =
        !use.sysroot_path.empty() &&
        write_at(use.proof == code::Proof::forced ? model::without_deleted_mark(use.sysroot_path)
                                                  : use.sysroot_path,
                 file);
    if (options_.debug_files) add_debug_parts(use);
    const auto paths =
        code::build_id_paths(use.proof == code::Proof::build_id ? use.build_id : file.build_id());
    if (paths.empty()) return;
    const std::string entry = code::cache_in_sysroot + ("/.build-id/" + paths.front());
    // perf looks for a vdso only in the cache.
    const bool vdso = use.code.kind == CodeFile::Kind::vdso;
    if (vdso || !at_own_path) write_at(entry + (vdso ? "/vdso" : "/elf"), file);
    const code::File* debug = options_.debug_files ? finder_.debug_file(use.code) : nullptr;
    if (debug != nullptr) write_at(entry + "/debug", *debug);
    if (options_.debug_files) add_dwz_file(code::dwarf_holder(file, debug));
  }

  // What is found by its path: split units, the debug file of a program with no build id, and the
  // jitdump that has the lines of a file made by `perf inject --jit`.
  void add_debug_parts(const code::FoundFile& use) {
    if (!use.source->elf || use.source->elf->type() != code::ElfFile::Type::loadable) return;
    const code::File* debug = finder_.debug_file(use.code);
    if (debug != nullptr && use.source->build_id().empty()) {
      write_at("/usr/lib/debug" + use.sysroot_path + ".debug", *debug);
    }
    symbols::SourceLines lines(finder_, use.code, debug);
    for (const code::DebugPart& part : lines.split_files()) {
      for (const std::string& path : part.sysroot_paths) {
        if (write_at(path, *part.file)) break;
      }
    }
    const auto load = code::injected_load(use.code.name);
    const code::File* dump = finder_.injected_jitdump(use.code);
    if (load && dump != nullptr && packed_.insert(dump).second &&
        !code::Jitdump::read(dump->load_all()).loads.empty()) {
      write_at(load->jitdump, *dump);
    }
  }

  void add_dwz_file(const code::File& dwarf) {
    const code::File* shared = finder_.shared_debug_file(dwarf);
    if (shared == nullptr) return;
    for (const std::string& path : code::build_id_paths(shared->build_id())) {
      if (write_at(code::cache_in_sysroot + ("/.build-id/" + path + "/debug"), *shared)) return;
    }
  }

  bool write_at(std::string_view sysroot_path, const code::File& file) {
    return write_at(sysroot_path, file, file.load_all());
  }

  // False if another file already has that path, or the path of one of its folders.
  bool write_at(std::string_view sysroot_path, const code::File& file, Bytes content) {
    const std::string name =
        "sysroot" + (std::filesystem::path("/") / sysroot_path).lexically_normal().string();
    for (std::size_t at = 0; (at = name.find('/', at + 1)) != std::string::npos;) {
      if (files_by_path_.contains(name.substr(0, at))) return false;
    }
    if (folder_.write(name, content)) {
      files_by_path_[name] = &file;
      note_copy(file);
    }
    const auto written = files_by_path_.find(name);
    return written != files_by_path_.end() && written->second == &file;
  }

  const code::CodeFinder& finder_;
  packing::CopyRules rules_;
  Packed result_;
  const PagesRun& pages_;
  const PackOptions& options_;
  pevent::support::OutputFolder folder_;
  std::string kernel_folder_ = "sysroot/proc/";
  bool has_kernel_ = false;
  std::set<const code::File*> packed_;
  std::map<std::string, const code::File*> files_by_path_;
};

// What decoding the whole recording shows to be needed.
struct Needs {
  CodeNeeded code;
  PagesRun pages;
  std::set<Pid> processes;  // that have flow or gaps
};

// The flow's jobs have ended when this returns, so none takes a Ctrl-C while the folder is written.
Needs decode_for_pack(const Recording& recording, const PackOptions& options) {
  Needs needs;
  Flow flow(recording);
  while (const Item* item = flow.next()) {
    needs.pages.add(*item);
    if (const auto* batch = std::get_if<Batch>(item))
      needs.processes.insert(batch->place.thread.pid);
    if (const auto* gap = std::get_if<Gap>(item)) needs.processes.insert(gap->place.thread.pid);
    if (options.observe) options.observe(*item, flow);
  }
  if (options.finished) options.finished(flow);
  needs.code = flow.code_needed();
  return needs;
}

}  // namespace

Packed pack(const Recording& recording, const PackOptions& options) {
  if (recording.file() == nullptr) {
    throw std::invalid_argument("only a recording that was read from a perf.data can be packed");
  }
  pevent::support::OutputFolder::check_free(options.folder);
  const Needs needs = decode_for_pack(recording, options);
  Packer packer(recording, needs.pages, options);
  packer.add_recording(*recording.file());
  // Files go first if their recorded path is the only way to find them.
  for (const bool has_id : {false, true}) {
    for (const CodeSource& source : needs.code.found) {
      const code::FoundFile& use = flow::code_of(recording).found_file(*source.file);
      if ((use.proof == Proof::build_id || !use.inode_path.empty()) == has_id) packer.add(use);
    }
  }
  return packer.finish(needs.processes);
}

CopyPermission copy_permission(const Recording& recording, const CodeFile& file) {
  const code::FoundFile& use = flow::code_of(recording).found_file(file);
  if (use.source == nullptr) return {};  // the caller's own CodeProvider gave it
  const packing::CopyRules rules(sysroots_of(recording));
  return {rules.in_sysroot(*use.source), rules.objection(use)};
}

}  // namespace ptsb
