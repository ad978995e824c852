#include "model/mapping.hpp"

namespace ptsb::model {

Backing backing_of(std::string_view name) {
  if (name == "[vdso]") return Backing::vdso;
  for (const std::string_view prefix : {"[", "//anon", "//enomem", "//toolong", "/dev/zero",
                                        "/anon_hugepage", "/SYSV", "/memfd:"}) {
    if (name.starts_with(prefix)) return Backing::anonymous;
  }
  if (name.empty()) return Backing::anonymous;
  return name.ends_with(" (deleted)") ? Backing::deleted_file : Backing::file;
}

}  // namespace ptsb::model
