#include "model/mapping.hpp"

namespace ptsb::model {

std::string_view without_deleted_mark(std::string_view name) {
  constexpr std::string_view mark = " (deleted)";
  if (name.ends_with(mark)) name.remove_suffix(mark.size());
  return name;
}

Backing backing_of(std::string_view name) {
  if (name == "[vdso]") return Backing::vdso;
  for (const std::string_view prefix : {"[", "//anon", "//enomem", "//toolong", "/dev/zero",
                                        "/anon_hugepage", "/SYSV", "/memfd:"}) {
    if (name.starts_with(prefix)) return Backing::anonymous;
  }
  if (name.empty()) return Backing::anonymous;
  return without_deleted_mark(name) != name ? Backing::deleted_file : Backing::file;
}

Backing kernel_backing_of(std::string_view name) {
  return name.starts_with("[kernel.") ? Backing::kernel : Backing::module;
}

// What perf reads from /proc/PID/maps has no generation. On an overlay it also has another device
// than the kernel's records of the same file.
bool are_other_files(const Inode& one, const Inode& other) {
  if (one.number == 0 || other.number == 0) return false;
  if ((one.generation == 0) != (other.generation == 0)) return one.number != other.number;
  return one != other;
}

bool same_code(const Origin& one, const Origin& other) {
  if (one.is_callers_own || other.is_callers_own) return &one == &other;
  if (one.backing != other.backing || one.executable != other.executable) return false;
  return one.backing == Backing::anonymous ||
         (one.offset - raw(one.begin) == other.offset - raw(other.begin) &&
          one.name == other.name && one.build_id == other.build_id &&
          !are_other_files(one.inode, other.inode));
}

}  // namespace ptsb::model
