#include "code/code_finder.hpp"

#include <mutex>

#include "code/core_memory.hpp"
#include "code/debug_files.hpp"
#include "code/jit_code.hpp"
#include "code/kernel_code.hpp"
#include "code/ranges.hpp"
#include "code/user_files.hpp"

namespace ptsb::code {

// One lock guards it all: callers keep the answers, so they come here rarely.
struct CodeFinder::State {
  State(const CodeSearch& options, const RecordedFacts& facts)
      : search(options, facts),
        user(search, facts),
        jit(search, facts.folder),
        kernel(search, options, facts),
        core(search, options.core) {}

  Answer user_answer(const model::Origin& origin, Mode mode, Pid process) {
    if (origin.backing == model::Backing::vdso) return user.vdso(origin, mode);
    Answer answer = user.file(origin);
    if (answer.use == nullptr && origin.backing == model::Backing::anonymous) {
      for (const Pid pid : {origin.pid, process}) {
        if (const Missing* shortfall = jit.shortfall(pid)) answer.missing = shortfall;
      }
    }
    return answer;
  }

  std::mutex mutex;
  Search search;
  UserFiles user;
  JitCode jit;
  KernelCode kernel;
  CoreMemory core;
  const File* patches = nullptr;
};

CodeFinder::CodeFinder(const CodeSearch& search, const RecordedFacts& facts)
    : state_(std::make_unique<State>(search, facts)) {}

CodeFinder::~CodeFinder() = default;

Located CodeFinder::locate(const model::Origin& origin, Address address, Mode mode, Pid process,
                           bool last) const {
  using model::Backing;
  const std::scoped_lock lock(state_->mutex);
  Search& search = state_->search;
  switch (origin.backing) {
    case Backing::kernel:
    case Backing::module:
    case Backing::kernel_symbol:
      return state_->kernel.locate(origin, address);
    case Backing::patch: {
      if (state_->patches == nullptr) state_->patches = &search.files().hold({});
      const Use& patches = search.keep(
          use_file(*state_->patches, CodeFile::Kind::kernel, kernel_name, Proof::snapshot, {}));
      return locate_in_file(search, {.use = &patches}, origin, address);
    }
    case Backing::jit:
      return locate_in_file(search, state_->jit.file(origin.name), origin, address);
    default:
      break;
  }
  const Located located =
      locate_in_file(search, state_->user_answer(origin, mode, process), origin, address);
  return located.file != nullptr ? located : state_->core.fill_in(located, address, process, last);
}

Located CodeFinder::locate_in_kernel(Address address) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.locate_unmapped(address);
}

std::vector<JitLoad> CodeFinder::jit_loads(const model::Origin& origin) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->jit.loads(origin);
}

void CodeFinder::set_patches(const std::vector<std::uint8_t>& bytes) {
  const std::scoped_lock lock(state_->mutex);
  if (!bytes.empty()) state_->patches = &state_->search.files().hold(bytes);
}

void CodeFinder::set_kernel(const model::Origin& kernel) {
  const std::scoped_lock lock(state_->mutex);
  state_->kernel.set_text(kernel);
}

void CodeFinder::check_core(const LastMappings& mappings_of) {
  const std::scoped_lock lock(state_->mutex);
  state_->core.check(mappings_of);
}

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

const Use& CodeFinder::use_of(const CodeFile& file) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->search.use_of(file);
}

const File* CodeFinder::kernel_modules() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->kernel.image().kcore().modules;
}

const File& CodeFinder::source(const CodeFile& file) const {
  const std::scoped_lock lock(state_->mutex);
  return *state_->search.use_of(file).source;
}

const File* CodeFinder::debug_file(const CodeFile& file) const {
  const std::scoped_lock lock(state_->mutex);
  return find_debug_file(state_->search, state_->search.use_of(file));
}

const File* CodeFinder::shared_debug_file(const File& dwarf) const {
  const std::scoped_lock lock(state_->mutex);
  return find_shared_debug_file(state_->search, dwarf);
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
  return state_->jit.function_at(file.name, offset);
}

const File* CodeFinder::perf_map(Pid pid) const {
  const std::scoped_lock lock(state_->mutex);
  Search& search = state_->search;
  return search.open_if_there(search.paths().left_at(perf_map_in_sysroot(pid)));
}

void CodeFinder::warn(std::string warning) const {
  const std::scoped_lock lock(state_->mutex);
  state_->search.warn(std::move(warning));
}

}  // namespace ptsb::code
