#include "report/pack/pack.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>

#include "code/build_id.hpp"
#include "code/debug_files.hpp"
#include "code/kallsyms.hpp"
#include "code/places.hpp"
#include "recording/parts.hpp"
#include "support/location.hpp"
#include "support/output_folder.hpp"

namespace ptsb::report {
namespace {

std::string kallsyms_text(const code::Kallsyms& symbols) {
  std::string text;
  for (const auto& symbol : symbols.all()) {
    text += fmt::format("{:016x} {} {}", raw(symbol.address), symbol.type, symbol.name);
    text += symbol.module.empty() ? "\n" : fmt::format("\t[{}]\n", symbol.module);
  }
  return text;
}

// "data.N". Whatever else lies beside `data` is not the recording's to give away.
bool is_part_of_recording(const std::filesystem::path& path) {
  const std::string suffix = path.extension();
  std::error_code ignored;
  return path.stem() == "data" && suffix.size() > 1 &&
         suffix.find_first_not_of("0123456789", 1) == std::string::npos &&
         is_regular_file(path, ignored) &&
         pevent::support::check_inside(path.parent_path(), path.filename(), {});
}

class Packer {
 public:
  Packer(const code::CodeFinder& finder, const PagesRun& pages, const PackOptions& options)
      : finder_(finder), pages_(pages), options_(options), folder_(options.folder) {}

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
      if (!is_part_of_recording(source / name)) continue;
      folder_.write("perf.data/" + name,
                    pevent::support::MappedFile::open(
                        source / name, pevent::support::MappedFile::Store::temporary_file)
                        .value()
                        .load_all());
    }
  }

  void add(const code::Use& use) {
    const CodeFile::Kind kind = use.code.kind;
    has_kernel_ |= kind == CodeFile::Kind::kernel;
    if (kind == CodeFile::Kind::core) {
      add_pages(*use.source, std::string("sysroot") + code::core_place);
    } else if (kind == CodeFile::Kind::kernel && use.place == code::kcore_place) {
      add_pages(*use.source, kernel_folder_ + "kcore");
    } else if (!use.place.empty() || use.proof == code::Proof::build_id) {
      add_file(use);
    }
  }

  Packed finish(const Tally& tally) {
    // Thread switches are found, and modules linked, by the kernel's symbols.
    if (has_kernel_ && !finder_.kernel_symbols().all().empty()) {
      const std::string text = kallsyms_text(finder_.kernel_symbols());
      folder_.write(kernel_folder_ + "kallsyms", pevent::as_bytes(text));
    }
    if (const code::File* modules = has_kernel_ ? finder_.kernel_modules() : nullptr) {
      folder_.write(kernel_folder_ + "modules", modules->load_all());
    }
    tally.threads().for_each([&](const Tally::ThreadCount& count) {
      const code::File* names = finder_.perf_map(count.thread.pid);
      if (names != nullptr) write_at(code::perf_map_place(count.thread.pid), *names);
    });
    folder_.add_folder("sysroot");
    folder_.commit();
    return {packed_.size(), folder_.size()};
  }

 private:
  void add_pages(const code::File& image, const std::string& name) {
    if (packed_.insert(&image).second) folder_.write(name, pevent::as_bytes(pages_.extract(image)));
  }

  void add_file(const code::Use& use) {
    const code::File& file = *use.source;
    packed_.insert(&file);
    // Under the name of a deleted file, a forced one would pass for the real one.
    const bool placed = !use.place.empty() && write_at(use.proof == code::Proof::forced
                                                           ? model::without_deleted_mark(use.place)
                                                           : use.place,
                                                       file);
    const auto paths =
        code::build_id_paths(use.proof == code::Proof::build_id ? use.build_id : file.build_id());
    if (paths.empty()) return;
    const std::string entry = code::cache_place + ("/.build-id/" + paths.front());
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
      if (write_at(code::cache_place + ("/.build-id/" + path + "/debug"), *shared)) return;
    }
  }

  // False if another file has the place, or that of a folder on the way to it.
  bool write_at(std::string_view place, const code::File& file) {
    const std::string name =
        "sysroot" + (std::filesystem::path("/") / place).lexically_normal().string();
    for (std::size_t at = 0; (at = name.find('/', at + 1)) != std::string::npos;) {
      if (holders_.contains(name.substr(0, at))) return false;
    }
    if (folder_.write(name, file.load_all())) holders_[name] = &file;
    const auto holder = holders_.find(name);
    return holder != holders_.end() && holder->second == &file;
  }

  const code::CodeFinder& finder_;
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
  Packer packer(parts.code, pages, options);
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
