#include "code/code_finder.hpp"

#include <mutex>

#include "code/core_memory.hpp"
#include "code/debug_files.hpp"
#include "code/early_search.hpp"
#include "code/kernel_code.hpp"
#include "code/providers.hpp"
#include "code/ranges.hpp"
#include "code/vdso.hpp"

namespace ptsb::code {

// One lock guards everything. Callers cache the results, so it is rarely taken.
struct CodeFinder::State {
  State(std::unique_ptr<EarlySearch> given, const RecordedLayout& layout)
      : early(std::move(given)),
        search(early->search),
        jit(early->jit),
        providers(search, early->options.providers),
        user(early->user),
        vdsos(search, early->facts, layout.kernel.build_id),
        kernel(search, early->options, early->facts, layout.kernel),
        core(search, early->options.core, layout.last_mappings),
        patch_bytes(layout.patches.begin(), layout.patches.end()) {}

  KeptResult user_answer(const model::Origin& origin, Mode mode, Pid process) {
    if (origin.backing == model::Backing::vdso) return vdsos.file(origin, mode);
    KeptResult answer = user.file(origin);
    if (answer.use == nullptr && origin.backing == model::Backing::anonymous) {
      for (const Pid pid : {origin.pid, process}) {
        if (const Missing* why_incomplete = jit.why_incomplete(pid))
          answer.missing = why_incomplete;
      }
    }
    return answer;
  }

  // A program may copy its code to anonymous memory at the same addresses, to get huge pages.
  CodeRange as_copy(const CodeRange& missing, const model::Origin& anonymous, Address address) {
    const model::Origin* original = anonymous.copy_of.get();
    if (original == nullptr) return missing;
    if (address < original->begin) return clip(missing, missing.begin, original->begin);
    if (address >= original->end) return clip(missing, original->end, missing.end);
    const FoundFile* file = user.copied_file(*original);
    if (file == nullptr) return missing;
    return clip(locate_in_file(search, {.use = file}, *original, address), missing.begin,
                missing.end);
  }

  std::mutex mutex;
  std::unique_ptr<EarlySearch> early;
  Search& search;
  JitCode& jit;
  Providers providers;
  UserFiles& user;
  Vdsos vdsos;
  KernelCode kernel;
  CoreMemory core;
  std::vector<std::uint8_t> patch_bytes;
  const File* patches = nullptr;  // made when they are first needed
};

CodeFinder::CodeFinder(std::unique_ptr<EarlySearch> early, const RecordedLayout& layout)
    : state_(std::make_unique<State>(std::move(early), layout)) {}

CodeFinder::~CodeFinder() = default;

CodeRange CodeFinder::locate(const model::Origin& origin, Address address, Mode mode, Pid process,
                             bool lasts_to_end) const {
  using model::Backing;
  const std::scoped_lock lock(state_->mutex);
  Search& search = state_->search;
  // Kernel patches and JIT code come with the recording, so providers are not asked for them.
  if (origin.backing != Backing::patch && origin.backing != Backing::jit) {
    if (const auto provided = state_->providers.locate(origin, address)) return *provided;
  }
  switch (origin.backing) {
    case Backing::kernel:
    case Backing::module:
    case Backing::kernel_symbol:
      return state_->kernel.locate(origin, address);
    case Backing::patch: {
      if (state_->patches == nullptr) state_->patches = &search.files().hold(state_->patch_bytes);
      const FoundFile& patches = search.keep(make_found_file(
          *state_->patches, CodeFile::Kind::kernel, kernel_name, Proof::snapshot, {}));
      return locate_in_file(search, {.use = &patches}, origin, address);
    }
    case Backing::jit:
      return locate_in_file(search, state_->jit.file(origin), origin, address);
    default:
      break;
  }
  const CodeRange located =
      locate_in_file(search, state_->user_answer(origin, mode, process), origin, address);
  if (located.file != nullptr) return located;
  const CodeRange from_core = state_->core.fill_in(located, address, process, lasts_to_end);
  return from_core.file != nullptr ? from_core : state_->as_copy(from_core, origin, address);
}

bool CodeFinder::is_linked_code(const model::Origin& origin) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->user.is_linked_code(origin);
}

bool CodeFinder::is_forced() const { return state_->search.is_forced(); }

CodeRange CodeFinder::locate_in_kernel(Address address) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.locate_unmapped(address);
}

std::optional<ElfFile::CoreSignal> CodeFinder::core_signal() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->core.signal();
}

const File* CodeFinder::core_file(Pid process) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->core.file_of(process);
}

bool CodeFinder::has_providers() const { return !state_->early->options.providers.empty(); }

std::vector<std::string> CodeFinder::warnings() const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<std::string> all(state_->search.warnings().begin(), state_->search.warnings().end());
  if (auto remark = state_->core.why_unused()) all.push_back(std::move(*remark));
  return all;
}

const SearchPaths& CodeFinder::paths() const { return state_->search.paths(); }

std::vector<Location> CodeFinder::kernel_text_files() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.image().text_files();
}

const FoundFile& CodeFinder::found_file(const CodeFile& file) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->search.found_file(file);
}

const File* CodeFinder::kernel_modules() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.image().kcore().modules;
}

const File* CodeFinder::debug_file(const CodeFile& file) const {
  const std::scoped_lock lock(state_->mutex);
  return find_debug_file(state_->search, state_->search.found_file(file));
}

const File* CodeFinder::shared_debug_file(const File& dwarf) const {
  const std::scoped_lock lock(state_->mutex);
  return find_shared_debug_file(state_->search, dwarf);
}

std::vector<DebugPart> CodeFinder::dwarf_packages(const CodeFile& file) const {
  const std::scoped_lock lock(state_->mutex);
  return find_dwarf_packages(state_->search, state_->search.found_file(file));
}

std::vector<DebugPart> CodeFinder::split_unit_files(const CodeFile& file,
                                                    const SplitUnitName& unit) const {
  const std::scoped_lock lock(state_->mutex);
  return find_split_unit_files(state_->search, state_->search.found_file(file), unit);
}

const File* CodeFinder::injected_jitdump(const CodeFile& file) const {
  const auto load = injected_load(file.name);
  const std::scoped_lock lock(state_->mutex);
  Search& search = state_->search;
  return load ? search.open_if_there(search.paths().owner_checked_at(load->jitdump)) : nullptr;
}

const Kallsyms& CodeFinder::kernel_symbols() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.image().symbols();
}

std::optional<Function> CodeFinder::kernel_function(const CodeFile& file, Address address) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.function_at(file, address);
}

std::optional<Function> CodeFinder::jit_function(const CodeFile& file, std::uint64_t offset) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->jit.function_at(*state_->search.found_file(file).source, offset);
}

const File* CodeFinder::perf_map(Pid pid) const {
  const std::scoped_lock lock(state_->mutex);
  Search& search = state_->search;
  return search.open_if_there(search.paths().owner_checked_at(perf_map_in_sysroot(pid)));
}

void CodeFinder::warn(std::string warning) const {
  const std::scoped_lock lock(state_->mutex);
  state_->search.warn(std::move(warning));
}

}  // namespace ptsb::code
