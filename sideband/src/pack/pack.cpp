#include "pack/pack.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include "code/build_id.hpp"
#include "code/debug_files.hpp"
#include "code/kallsyms.hpp"
#include "code/search_paths.hpp"
#include "file/damage_mark.hpp"
#include "recording/parts.hpp"
#include "support/location.hpp"
#include "support/output_folder.hpp"

namespace ptsb::report {
namespace {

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
  Packer(const Recording::Parts& parts, const PagesRun& pages, const PackOptions& options)
      : finder_(parts.code),
        rules_(parts.sysroot),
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
    // The recording may go by its folder, or by the `data` file in it.
    std::filesystem::path source = std::filesystem::absolute(reader.name());
    if (!is_directory(source)) source = source.parent_path();
    const std::vector<std::string> names = pevent::support::read_folder(source).value();
    for (const std::string& name : names) {
      // Whatever else lies beside `data` is not the recording's to give away.
      if (pevent::support::is_data_file_name(name))
        add_data_file(source, name, reader.byte_order());
    }
  }

  void add(const code::Use& use) {
    const CodeFile::Kind kind = use.code.kind;
    has_kernel_ |= kind == CodeFile::Kind::kernel;
    if (kind == CodeFile::Kind::core) {
      add_pages(*use.source, std::string("sysroot") + code::core_in_sysroot);
    } else if (kind == CodeFile::Kind::kernel && use.sysroot_path == code::kcore_in_sysroot) {
      add_pages(*use.source, kernel_folder_ + "kcore");
    } else if (!use.sysroot_path.empty() || use.proof == code::Proof::build_id) {
      const std::string objection = rules_.objection(use);
      if (!objection.empty()) return copies_.refuse(*use.source, objection);
      add_file(use);
    }
  }

  Packed finish(const Tally& tally) {
    // Thread switches are found, and modules linked, by the kernel's symbols.
    if (has_kernel_ && !finder_.kernel_symbols().all().empty()) {
      const std::string text = kallsyms_text(finder_.kernel_symbols());
      folder_.write(kernel_folder_ + "kallsyms", pevent::as_bytes(text));
      copies_.copied.insert("the kernel's symbols");
    }
    if (const code::File* modules = has_kernel_ ? finder_.kernel_modules() : nullptr) {
      folder_.write(kernel_folder_ + "modules", modules->load_all());
      copies_.add(*modules);
    }
    tally.threads().for_each([&](const Tally::ThreadCount& count) {
      const code::File* names = finder_.perf_map(count.thread.pid);
      if (names != nullptr) add_perf_map(count.thread.pid, *names);
    });
    folder_.add_folder("sysroot");
    folder_.commit();
    return {packed_.size(), folder_.size(), std::move(copies_)};
  }

 private:
  void add_data_file(const std::filesystem::path& source, const std::string& name,
                     pevent::ByteOrder order) {
    const auto inside = pevent::support::check_inside(source, name, "copy it in");
    const auto file = inside ? MappedFile::open(source / name, MappedFile::Store::temporary_file)
                             : inside.error();
    // Were the file only left out, the pack could pass for whole.
    std::vector<std::uint8_t> mark;
    if (!file) {
      const pevent::Error loss{pevent::ErrorCode::io, name, {}, "could not be read when packed"};
      pevent::append(mark, pevent::DamageMark(loss, true).body(), {}, {.order = order}).value();
    }
    folder_.write("perf.data/" + name, file ? file->load_all() : Bytes(mark));
  }

  void add_perf_map(Pid pid, const code::File& file) {
    if (!mapped_pids_.insert(pid).second) return;
    const std::string text = rules_.perf_map_text(file);
    if (!text.empty()) write_at(code::perf_map_in_sysroot(pid), file, pevent::as_bytes(text));
    if (text.empty() && !file.bytes.empty()) copies_.refuse(file, "it is no perf map");
  }

  void add_pages(const code::File& image, const std::string& name) {
    if (!packed_.insert(&image).second) return;
    folder_.write(name, pevent::as_bytes(pages_.extract(image)));
    copies_.copied.insert("the pages that ran of " + image.path);
  }

  void add_file(const code::Use& use) {
    const code::File& file = *use.source;
    packed_.insert(&file);
    // Under the name of a deleted file, a forced one would pass for the real one.
    const bool placed =
        !use.sysroot_path.empty() &&
        write_at(use.proof == code::Proof::forced ? model::without_deleted_mark(use.sysroot_path)
                                                  : use.sysroot_path,
                 file);
    const auto paths =
        code::build_id_paths(use.proof == code::Proof::build_id ? use.build_id : file.build_id());
    if (paths.empty()) return;
    const std::string entry = code::cache_in_sysroot + ("/.build-id/" + paths.front());
    // perf looks for a vdso only in the cache.
    const bool vdso = use.code.kind == CodeFile::Kind::vdso;
    if (vdso || !placed) write_at(entry + (vdso ? "/vdso" : "/elf"), file);
    const code::File* debug = options_.debug_files ? finder_.debug_file(use.code) : nullptr;
    if (debug != nullptr) write_at(entry + "/debug", *debug);
    if (options_.debug_files) add_shared_entries(code::dwarf_holder(file, debug));
  }

  void add_shared_entries(const code::File& dwarf) {
    const code::File* shared = finder_.shared_debug_file(dwarf);
    if (shared == nullptr) return;
    for (const std::string& path : code::build_id_paths(shared->build_id())) {
      if (write_at(code::cache_in_sysroot + ("/.build-id/" + path + "/debug"), *shared)) return;
    }
  }

  bool write_at(std::string_view place, const code::File& file) {
    return write_at(place, file, file.load_all());
  }

  // False if another file has the place, or that of a folder on the way to it.
  bool write_at(std::string_view place, const code::File& file, Bytes content) {
    const std::string name =
        "sysroot" + (std::filesystem::path("/") / place).lexically_normal().string();
    for (std::size_t at = 0; (at = name.find('/', at + 1)) != std::string::npos;) {
      if (holders_.contains(name.substr(0, at))) return false;
    }
    if (folder_.write(name, content)) {
      holders_[name] = &file;
      copies_.add(file);
    }
    const auto holder = holders_.find(name);
    return holder != holders_.end() && holder->second == &file;
  }

  const code::CodeFinder& finder_;
  CopyRules rules_;
  Copies copies_;
  std::set<Pid> mapped_pids_;  // whose perf maps have been seen to
  const PagesRun& pages_;
  const PackOptions& options_;
  pevent::support::OutputFolder folder_;
  std::string kernel_folder_ = "sysroot/proc/";
  bool has_kernel_ = false;
  std::set<const code::File*> packed_;
  std::map<std::string, const code::File*> holders_;
};

}  // namespace

Packed pack(const Recording& recording, const Tally& tally, const PagesRun& pages,
            const PackOptions& options) {
  const Recording::Parts& parts = recording.parts();
  Packer packer(parts, pages, options);
  packer.add_recording(parts.reader.value());
  // A file with no build id can be found only at its path, so it gets there first.
  for (const bool has_id : {false, true}) {
    for (const code::Use* use : parts.code.uses()) {
      if ((use->proof == code::Proof::build_id) == has_id) packer.add(*use);
    }
  }
  return packer.finish(tally);
}

}  // namespace ptsb::report
