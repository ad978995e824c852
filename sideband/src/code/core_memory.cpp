#include "code/core_memory.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "code/ranges.hpp"

namespace ptsb::code {

CoreMemory::CoreMemory(Search& search, const std::string& path, const LastMappings& mappings_of)
    : search_(search), is_given_(!path.empty()) {
  if (!path.empty()) {
    file_ = &search.given_elf(path, "core file");
  } else if (search.paths().has_sysroot()) {
    file_ = search.open_if_there(search.paths().at_path(core_in_sysroot));
  }
  if (file_ == nullptr) return;
  if (!file_->elf || file_->elf->type() != ElfFile::Type::core) {
    throw std::runtime_error(file_->path + ": is not a core file");
  }
  owners_ = file_->elf->core_owners();
  check(mappings_of);
}

// A core holds the first page of each ELF file that is mapped, and so its build id.
std::string CoreMemory::other_build(const model::Origin& origin, Address header) const {
  constexpr std::uint64_t page_size = 4096;
  const std::vector<std::string> ids = search_.ids_of(origin.name, origin.build_id);
  const ImagePart part = image_part(*file_->elf, header);
  if (ids.empty() || !part.held) return {};
  const auto elf = ElfFile::read(
      file_->elf->load(file_->bytes.subspan(part.range.offset + (header - part.range.begin),
                                            std::min(page_size, part.range.end - header))));
  const auto is_same = [&](const std::string& id) { return same_build(id, elf->build_id()); };
  if (!elf || elf->build_id().empty() || std::ranges::any_of(ids, is_same)) return {};
  return "its " + origin.name + " has build id " + to_hex(elf->build_id()) +
         ", and the recording's " + to_hex(ids.front());
}

// perf does not record munmap, so only the main executable is sure to be where it was mapped.
std::string CoreMemory::objection(std::span<const model::Mapping> mappings) const {
  const std::vector<ElfFile::CoreFile> files = file_->elf->core_files();
  std::map<std::string_view, Address> headers;
  for (const ElfFile::CoreFile& file : files) {
    if (file.offset == 0)
      headers.emplace(model::without_deleted_mark(file.name), Address{file.begin});
  }
  const model::Mapping* program = nullptr;
  for (const model::Mapping& mapping : mappings) {
    const model::Origin& origin = *mapping.origin;
    if (origin.backing != model::Backing::file && origin.backing != model::Backing::deleted_file)
      continue;
    if (program == nullptr || std::tie(origin.time, origin.record_offset) <
                                  std::tie(program->origin->time, program->origin->record_offset)) {
      program = &mapping;
    }
    const auto header = headers.find(model::without_deleted_mark(origin.name));
    if (header == headers.end()) continue;
    if (std::string why = other_build(origin, header->second); !why.empty()) return why;
  }
  if (program == nullptr) return {};

  const std::uint64_t start = raw(program->begin) - program->offset_of(program->begin);
  const auto holds_program = [&](const ElfFile::CoreFile& file) {
    return raw(program->begin) - file.begin < file.end - file.begin &&
           file.begin - file.offset == start;
  };
  if (!files.empty() && std::ranges::none_of(files, holds_program)) {
    return "it does not have " + program->origin->name + " where the recording does";
  }
  return other_build(*program->origin, Address{start});
}

void CoreMemory::check(const LastMappings& mappings_of) {
  if (owners_.empty()) return;
  refusal_ = "it is of process " + std::to_string(raw(owners_.front())) +
             ", which is not in the recording";
  for (const Pid owner : owners_) {
    if (const auto mappings = mappings_of(owner)) {
      refusal_ = objection(*mappings);
      break;
    }
  }
  if (refusal_.empty() || !search_.is_forced()) return;
  search_.warn(file_->path + " is used although " + std::exchange(refusal_, {}) +
               ", so flow may be wrong");
}

std::optional<std::string> CoreMemory::why_unused() const {
  if (!refusal_.empty()) return "the core file " + file_->path + " is refused: " + refusal_;
  if (!is_given_ || is_used_) return {};
  return "the core file " + file_->path +
         " was not needed, or holds none of the code that is missing";
}

std::optional<ElfFile::CoreSignal> CoreMemory::signal() {
  if (file_ == nullptr || !file_->elf || !refusal_.empty()) return {};
  const auto signal = file_->elf->core_signal();
  is_used_ = is_used_ || signal;
  return signal;
}

const File* CoreMemory::file_of(Pid process) {
  if (!refusal_.empty() || std::ranges::count(owners_, process) == 0) return nullptr;
  is_used_ = true;
  return file_;
}

CodeRange CoreMemory::fill_in(CodeRange missing, Address address, Pid process, bool last) {
  if (file_ == nullptr || !file_->elf) return missing;
  const auto explained = [&](const std::string& reason) {
    Missing told = *missing.missing;
    told.explain(reason);
    missing.missing = &search_.keep(std::move(told));
    return missing;
  };
  if (!owners_.empty() && std::ranges::count(owners_, process) == 0) {
    return explained("the core file is of process " + std::to_string(raw(owners_.front())));
  }
  if (!refusal_.empty()) return explained("the core file is refused: " + refusal_);
  if (!last) return explained("it was replaced before the core file was written");
  const ImagePart part = image_part(*file_->elf, address);
  if (!part.held) {
    missing = clip(missing, part.range.begin, part.range.end);
    return explained("the core file does not hold these addresses");
  }
  is_used_ = true;
  search_.warn("code from " + file_->path +
               " is as it was at the end; code that was rewritten in place before that differs");
  CodeRange located = clip(part.range, missing.begin, missing.end);
  located.file = &search_
                      .keep(make_found_file(*file_, CodeFile::Kind::core, missing.missing->file,
                                            Proof::snapshot, core_in_sysroot))
                      .code;
  return located;
}

}  // namespace ptsb::code
