#include "code/core_memory.hpp"

#include <algorithm>
#include <stdexcept>

#include "code/ranges.hpp"

namespace ptsb::code {

CoreMemory::CoreMemory(Search& search, const std::string& path) : search_(search) {
  if (!path.empty()) {
    file_ = &search.given_elf(path, "core file");
  } else if (search.places().has_sysroot()) {
    file_ = search.open_if_there(search.places().at_path(core_place));
  }
  if (file_ == nullptr) return;
  if (!file_->elf || file_->elf->type() != ElfFile::Type::core) {
    throw std::runtime_error(file_->path + ": is not a core file");
  }
  owners_ = file_->elf->core_owners();
}

Located CoreMemory::fill_in(Located missing, Address address, Pid process, bool last) {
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
  if (!last) return explained("it was replaced before the core file was written");
  const ImagePart part = image_part(*file_->elf, address);
  if (!part.held) {
    missing = clip(missing, part.range.begin, part.range.end);
    return explained("the core file does not hold these addresses");
  }
  search_.warn("code from " + file_->path +
               " is as it was at the end; code that was rewritten in place before that differs");
  Located located = clip(part.range, missing.begin, missing.end);
  located.file = &search_
                      .keep(use_file(*file_, CodeFile::Kind::core, missing.missing->file,
                                     Proof::snapshot, core_place))
                      .code;
  return located;
}

}  // namespace ptsb::code
